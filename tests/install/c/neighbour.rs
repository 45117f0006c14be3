//! Another Rust library in the same program, with its own copy of the standard library.

#[unsafe(no_mangle)]
pub extern "C" fn neighbour() -> bool {
    std::panic::catch_unwind(|| println!("{}", String::from("neighbour"))).is_ok()
}
