cmake_minimum_required(VERSION 3.16...3.31)

file(STRINGS include/corepool.h corepool_version REGEX "define COREPOOL_VERSION_STRING")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" corepool_version "${corepool_version}")
project(corepool VERSION ${corepool_version} LANGUAGES C
        DESCRIPTION "A thread pool with the contract of Java's ThreadPoolExecutor")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" corepool_is_top_level)
option(COREPOOL_INSTALL "Give corepool install rules" ${corepool_is_top_level})
option(COREPOOL_OPS "Build the supervisor and the sizing formulas" ON)

include(GNUInstallDirs)
include(cmake/object.cmake)

set(corepool_system_libraries pthread dl m)

add_library(corepool SHARED "${corepool_object}")
add_library(corepool_static STATIC "${corepool_object}")
foreach(library IN ITEMS corepool corepool_static)
  add_library(corepool::${library} ALIAS ${library})
  add_dependencies(${library} corepool_object)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME corepool)
  target_link_libraries(${library} PRIVATE ${corepool_system_libraries})
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  if(NOT COREPOOL_OPS)
    target_compile_definitions(${library} INTERFACE COREPOOL_NO_OPS)
  endif()
endforeach()

set_target_properties(corepool PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# A detached worker, or a thread-local's destructor, may need the code after dlclose.
target_link_options(corepool PRIVATE LINKER:-z,nodelete LINKER:-z,relro LINKER:-z,now)

if(COREPOOL_INSTALL)
  include(cmake/install.cmake)
endif()
