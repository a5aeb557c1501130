# SPDX-License-Identifier: MIT
# libvfpu for Meson. The dependency `vfpu` is for Linux programs, and `vfpu-core` for kernels.
project('vfpu', 'c', license: 'MIT', meson_version: '>=0.57',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized'],
  version: run_command('awk', '$2 ~ /^VFPU_VERSION_/ { printf dot $3; dot = "." }',
    'include/vfpu/base.h', check: true).stdout())

common = []
hosted = []
unhosted = []
foreach line : import('fs').read('sources.txt').split('\n')
  if line.startswith('hosted/') or line.startswith('kvm/')
    hosted += line
  elif line.startswith('copy/freestanding/')
    unhosted += line
  elif line != '' and not line.startswith('#')
    common += line
  endif
endforeach

include = include_directories('include')
standalone = not meson.is_subproject()
gnu11 = ['c_std=gnu11']

# These run while a guest's registers are live, so the compiler must keep out of them.
common_args = ['-ffreestanding', '-mgeneral-regs-only', '-fno-lto']
kernel_args = ['-mno-red-zone', '-fno-stack-protector', '-fno-sanitize=all', '-U_FORTIFY_SOURCE',
  '-ffunction-sections', '-fdata-sections']
if get_option('c_args').contains('-mfunction-return=thunk-extern')
  kernel_args += '-DVFPU_RETURN_THUNK'
endif

common_library = static_library('vfpu-common', common, include_directories: include, pic: true,
  c_args: common_args + ['-fno-semantic-interposition'], override_options: gnu11,
  build_by_default: false)
vfpu = library('vfpu', hosted, include_directories: include, link_whole: common_library,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'libvfpu.map',
    '-Wl,-Bsymbolic-functions'],
  version: meson.project_version(), soversion: 0, override_options: gnu11,
  build_by_default: standalone, install: standalone)
vfpu_core = static_library('vfpu-core', common + unhosted, include_directories: include,
  pic: false, c_args: common_args + kernel_args, override_options: gnu11,
  build_by_default: standalone, install: standalone)

vfpu_dep = declare_dependency(link_with: vfpu, include_directories: include)
vfpu_core_dep = declare_dependency(link_with: vfpu_core, include_directories: include)
meson.override_dependency('vfpu', vfpu_dep)
meson.override_dependency('vfpu-core', vfpu_core_dep)

if standalone
  install_subdir('include/vfpu', install_dir: get_option('includedir'))
  import('pkgconfig').generate(vfpu,
    description: 'FPU and XSAVE state management for monitors and kernels')
endif
