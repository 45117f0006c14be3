//! Keeping CPython from unwinding Rust frames while it exits.
//!
//! Before 3.14, CPython ends a thread that wants the GIL during finalization with `pthread_exit`.
//! glibc then unwinds its stack, and aborts the process at the first Rust frame. That can begin
//! wherever bytecode runs: in a task, but also in a `__del__` behind any dropped reference or any
//! allocation. So the cover goes on the thread and not on each call. It does what 3.14 does, and
//! parks the thread until the process ends.

/// Covers this thread from now on. To be called on the way to any Python code.
#[inline]
pub fn cover_thread() {
    #[cfg(all(not(Py_3_14), target_env = "gnu"))]
    let _ = handler::REGISTRATION.try_with(|_| ());
}

#[cfg(all(not(Py_3_14), target_env = "gnu"))]
mod handler {
    use std::ffi::{c_int, c_void};
    use std::ptr;

    /// Room for a `struct _pthread_cleanup_buffer`.
    type Buffer = [usize; 4];

    unsafe extern "C" {
        fn _pthread_cleanup_push(
            buffer: *mut Buffer,
            routine: extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
        fn _pthread_cleanup_pop(buffer: *mut Buffer, execute: c_int);
        #[cfg_attr(not(Py_3_13), link_name = "_Py_IsFinalizing")]
        safe fn Py_IsFinalizing() -> c_int;
    }

    thread_local!(pub(super) static REGISTRATION: Registration = Registration::new());

    /// glibc runs a cleanup handler once the unwinding has passed its buffer. A buffer that is not
    /// on the stack counts as passed from the start, so this one runs before any frame is touched.
    pub(super) struct Registration(*mut Buffer);

    impl Registration {
        fn new() -> Self {
            let buffer = Box::into_raw(Box::<Buffer>::default());
            // SAFETY: the buffer has the C type's size and alignment, and lives until it is popped.
            unsafe { _pthread_cleanup_push(buffer, park_if_finalizing, ptr::null_mut()) };
            Self(buffer)
        }
    }

    impl Drop for Registration {
        fn drop(&mut self) {
            // SAFETY: this thread pushed the buffer, which came from a box and is freed only here.
            unsafe {
                _pthread_cleanup_pop(self.0, 0);
                drop(Box::from_raw(self.0));
            }
        }
    }

    extern "C" fn park_if_finalizing(_: *mut c_void) {
        while Py_IsFinalizing() != 0 {
            std::thread::park();
        }
    }
}
