# Builds the Rust code into one object file, ${corepool_object}, from which both libraries are made.
#
# Cargo's own archive exposes Rust's standard library, and would clash with any other Rust library
# in the same program. In this object only the functions of ffi-c/abi.txt are global.

find_program(COREPOOL_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin")
if(NOT COREPOOL_CARGO)
  message(FATAL_ERROR "corepool needs cargo: install Rust 1.95 or later, or use a binary archive")
endif()
find_program(COREPOOL_LD NAMES ld.bfd ld DOC "GNU ld, for the partial link")
set(COREPOOL_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")

set(corepool_archive "${COREPOOL_CARGO_TARGET_DIR}/release/libcorepool.a")
set(corepool_object "${PROJECT_BINARY_DIR}/corepool.o")
set(corepool_abi "${PROJECT_SOURCE_DIR}/ffi-c/abi.txt")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${corepool_abi}")
file(STRINGS "${corepool_abi}" corepool_roots REGEX "^function ")
set(corepool_features "")
if(NOT COREPOOL_OPS)
  set(corepool_features --no-default-features)
  list(FILTER corepool_roots EXCLUDE REGEX "^function corepool_(supervisor|sizing)_")
endif()
list(TRANSFORM corepool_roots REPLACE "^function ([a-z0-9_]+):.*" "--require-defined=\\1")

# It always runs, since only cargo knows whether anything has changed.
add_custom_target(corepool_cargo
  COMMAND "${COREPOOL_CARGO}" rustc --locked --release --package corepool-c --crate-type staticlib
          ${corepool_features} --target-dir "${COREPOOL_CARGO_TARGET_DIR}"
  BYPRODUCTS "${corepool_archive}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)

add_custom_command(OUTPUT "${corepool_object}"
  COMMAND "${COREPOOL_LD}" --relocatable --gc-sections --force-group-allocation ${corepool_roots}
          "${corepool_archive}" -o "${corepool_object}.whole"
  COMMAND "${CMAKE_OBJCOPY}" --wildcard "--keep-global-symbol=corepool_*" --strip-debug
          --remove-section=.llvmbc --remove-section=.llvmcmd
          "${corepool_object}.whole" "${corepool_object}"
  DEPENDS corepool_cargo "${corepool_archive}" "${corepool_abi}"
  VERBATIM)

# Both libraries wait for this, so that a parallel build makes the object once.
add_custom_target(corepool_object DEPENDS "${corepool_object}")
