# SPDX-License-Identifier: MIT
# libvfpu for CMake. Link vfpu::vfpu into a Linux program, or vfpu::core into a kernel.
cmake_minimum_required(VERSION 3.16)

file(STRINGS include/vfpu/base.h version REGEX "^#define VFPU_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(vfpu VERSION ${version} LANGUAGES C ASM)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sources.txt include/vfpu/base.h)
file(STRINGS sources.txt common REGEX "^(core|image|native|copy)/[^/]*$")
file(STRINGS sources.txt hosted REGEX "^(hosted|kvm)/")
file(STRINGS sources.txt unhosted REGEX "^copy/freestanding/")

# These run while a guest's registers are live, so the compiler must keep out of them.
set_source_files_properties(${common} ${unhosted} PROPERTIES
    COMPILE_OPTIONS "-ffreestanding;-mgeneral-regs-only;-fno-lto")

add_library(vfpu ${common} ${hosted})
add_library(vfpu::vfpu ALIAS vfpu)
set_target_properties(vfpu PROPERTIES POSITION_INDEPENDENT_CODE ON VERSION ${version} SOVERSION 0)
target_compile_options(vfpu PRIVATE -fno-semantic-interposition)
target_link_options(vfpu PRIVATE
    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/libvfpu.map,-Bsymbolic-functions")

add_library(vfpu-core STATIC ${common} ${unhosted})
add_library(vfpu::core ALIAS vfpu-core)
target_compile_options(vfpu-core PRIVATE -mno-red-zone -fno-stack-protector -fno-sanitize=all
    -U_FORTIFY_SOURCE -ffunction-sections -fdata-sections)
if(CMAKE_C_FLAGS MATCHES "-mfunction-return=thunk-extern")
    target_compile_definitions(vfpu-core PRIVATE VFPU_RETURN_THUNK)
endif()

set_target_properties(vfpu vfpu-core PROPERTIES C_STANDARD 11 C_EXTENSIONS ON)
target_include_directories(vfpu PUBLIC include)
target_include_directories(vfpu-core PUBLIC include)

# Inside another project, only what that links is built, and nothing is installed.
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set_target_properties(vfpu vfpu-core PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

include(GNUInstallDirs)
set(PREFIX ${CMAKE_INSTALL_PREFIX})
set(LIBDIR ${CMAKE_INSTALL_FULL_LIBDIR})
set(INCLUDEDIR ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(VERSION ${version})
configure_file(vfpu.pc.in vfpu.pc @ONLY)
configure_file(cmake/vfpu-config.cmake.in vfpu-config.cmake @ONLY)
configure_file(cmake/vfpu-config-version.cmake.in vfpu-config-version.cmake @ONLY)
install(TARGETS vfpu vfpu-core)
install(DIRECTORY include/vfpu TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/vfpu.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/vfpu-config.cmake ${PROJECT_BINARY_DIR}/vfpu-config-version.cmake
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/vfpu)
