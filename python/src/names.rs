//! Interned strings that a fork cannot catch half made.

/// As PyO3's `intern!`, which lets go of the GIL while its cell is locked: a child forked just then
/// would wait on the cell for ever. Here threads race, and the loser drops its copy.
macro_rules! name {
    ($py:expr, $text:expr) => {{
        use pyo3::types::PyString;
        static NAME: once_cell::race::OnceBox<pyo3::Py<PyString>> = once_cell::race::OnceBox::new();
        NAME.get_or_init(|| Box::new(PyString::intern($py, $text).unbind())).bind($py)
    }};
}
pub(crate) use name;
