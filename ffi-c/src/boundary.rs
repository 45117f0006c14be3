//! What every exported function does at the door: stop panics, and check pointers and sizes.

use std::any::Any;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use crate::status::{COREPOOL_INTERNAL_ERROR, COREPOOL_OK, Error, Result, corepool_status};
use crate::tsan;

/// The body of a function that returns a status.
#[inline(always)]
pub(crate) fn status(body: impl FnOnce() -> Result) -> corepool_status {
    guarded(body).map_or_else(|error| error.0, |()| COREPOOL_OK)
}

/// The body of a function that returns a value, and false, 0 or NULL on an error.
#[inline(always)]
pub(crate) fn value<T: Default>(body: impl FnOnce() -> Result<T>) -> T {
    guarded(body).unwrap_or_default()
}

#[inline(always)]
fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    tsan::call(
        #[inline(always)]
        move || catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(internal(panic))),
    )
}

#[cold]
fn internal(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref().copied()).unwrap_or_default();
    Error::new(COREPOOL_INTERNAL_ERROR, format_args!("internal error: {text}"))
}

#[inline(always)]
pub(crate) fn required<T>(name: &'static str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::invalid(name, "NULL", "it is required"))
}

/// Writes to an output that may be NULL.
#[inline(always)]
pub(crate) fn give<T>(out: Option<&mut MaybeUninit<T>>, make: impl FnOnce() -> T) {
    if let Some(out) = out {
        out.write(make());
    }
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    value(|| {
        drop(handle);
        Ok(())
    })
}

/// A pointer that the library only carries from one piece of user code to another.
#[derive(Clone, Copy)]
pub(crate) struct Opaque(pub(crate) *mut c_void);

// SAFETY: the library never follows it, and the header says which threads the callbacks run on.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

impl Opaque {
    /// Makes a closure capture the whole, and not the bare pointer.
    pub(crate) fn get(self) -> *mut c_void {
        self.0
    }
}

/// # Safety
/// `text` is NULL, or a C string that lasts for `'a`.
#[inline]
pub(crate) unsafe fn text<'a>(name: &'static str, text: *const c_char) -> Result<Option<&'a str>> {
    if text.is_null() {
        return Ok(None);
    }
    // SAFETY: by this function's contract.
    let text = unsafe { CStr::from_ptr(text) };
    let not_utf8 = |_| Error::invalid(name, format_args!("{text:?}"), "it must be UTF-8");
    text.to_str().map(Some).map_err(not_utf8)
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text).expect("names and messages come from C strings, or quote them")
}

pub(crate) fn c_pointer(text: &Option<CString>) -> *const c_char {
    text.as_deref().map_or(ptr::null(), CStr::as_ptr)
}

/// Copies as many whole characters as fit, and a terminator.
pub(crate) fn copy_text(text: &str, buffer: &mut [c_char]) {
    let Some(room) = buffer.len().checked_sub(1) else { return };
    let bytes = text[..text.floor_char_boundary(room)].bytes().chain([0]);
    buffer.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte as c_char);
}

/// # Safety
/// `items` is NULL, or points to `count` items that last for `'a`.
pub(crate) unsafe fn array<'a, T>(
    name: &'static str,
    items: *const T,
    count: usize,
) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required(name, (!items.is_null()).then_some(()))?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Error::invalid("count", count, "no array is that long"));
    }
    // SAFETY: by this function's contract.
    Ok(unsafe { slice::from_raw_parts(items, count) })
}

/// A struct that only ever grows, so that a program may know just a prefix of it.
///
/// # Safety
/// It has no implicit padding, and has grown by a multiple of 8 bytes each time.
pub(crate) unsafe trait Versioned: Copy {
    /// Names its size in messages.
    const SIZE_NAME: &str;

    #[inline]
    fn check_size(size: usize) -> Result {
        let problem = match size {
            _ if size > size_of::<Self>() => {
                "it is too large: the struct is uninitialized, or the library is older than the header"
            }
            8 => "that is a pointer's size, and it must be the struct's sizeof",
            _ if size == 0 || !size.is_multiple_of(8) => {
                "it must be the struct's sizeof, which its _init function sets"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(Self::SIZE_NAME, size, problem))
    }

    /// Writes as much of this as the program knows.
    ///
    /// # Safety
    /// `out` is NULL, or points to `size` writable bytes.
    unsafe fn write_to(&self, name: &'static str, out: *mut Self, size: usize) -> Result {
        required(name, (!out.is_null()).then_some(()))?;
        Self::check_size(size)?;
        // SAFETY: both are at least `size` bytes long.
        unsafe { ptr::copy_nonoverlapping(ptr::from_ref(self).cast::<u8>(), out.cast(), size) };
        Ok(())
    }

    /// Overwrites as much of this as the program knows.
    ///
    /// # Safety
    /// The struct starts with its size, and `given` points to one that is that long.
    #[inline]
    unsafe fn read_from(mut self, given: *const Self) -> Result<Self> {
        // SAFETY: by this function's contract.
        let size = unsafe { given.cast::<u64>().read() }.try_into().unwrap_or(usize::MAX);
        if size == size_of::<Self>() {
            // SAFETY: it is whole.
            return Ok(unsafe { given.read() });
        }
        Self::check_size(size)?;
        // SAFETY: both are at least `size` bytes long, and the prefix ends between two fields.
        unsafe { ptr::copy_nonoverlapping(given.cast::<u8>(), (&raw mut self).cast(), size) };
        Ok(self)
    }
}
