# SPDX-License-Identifier: GPL-2.0-or-later
bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), '')
wants_bpf = get_option('bpf').require(bpf_arch != '', error_message: 'the BPF source is for x86-64 and arm64')
libbpf = dependency('libbpf', version: '>= 1.1', required: wants_bpf, include_type: 'system')
clang = find_program('clang', required: wants_bpf, native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', required: wants_bpf, native: true)
has_bpf = libbpf.found() and clang.found() and bpftool.found()

if has_bpf
  daemon_libraries += libbpf
  daemon_sources += files(
    'bpf.c',
    'constants.c',
    'copies.c',
    'hooks.c',
    'loader.c',
    'memory.c',
    'objects.c',
    'records.c',
    'rings.c',
  )

  foreach name, defines : {'plain': [], 'guarded': ['-DCAN_DISABLE_PREEMPTION']}
    compiled = custom_target(
      input: 'kernel/programs.bpf.c',
      output: name + '.o',
      depfile: name + '.d',
      command: [
        clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-ffreestanding', '-O2', '-g',
        '-Wall', '-Wextra', '-Wconversion', '-Wshadow', get_option('werror') ? ['-Werror'] : [],
        '-D__TARGET_ARCH_' + bpf_arch, defines,
        '-I', meson.project_source_root(), '-idirafter', libbpf.get_variable('includedir'),
        '-ffile-prefix-map=' + meson.project_source_root() + '=.', '-fdebug-compilation-dir=.',
        '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    # Linking leaves out the DWARF, and keeps the BTF.
    linked = custom_target(input: compiled, output: name + '.bpf.o', command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
    daemon_sources += custom_target(
      input: linked,
      output: name + '.skeleton.h',
      command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name],
      capture: true,
    )
  endforeach
else
  daemon_sources += files('absent.c')
endif
