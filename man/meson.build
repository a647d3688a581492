# SPDX-License-Identifier: GPL-2.0-or-later
scdoc = find_program('scdoc', native: true)

foreach page : ['ipictl.1', 'ipid.conf.5', 'ipid.8'] + (has_bpf ? ['ipid-unwinder.8'] : [])
  custom_target(
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach

# The pages are terse, and point to this.
install_subdir(meson.project_source_root() / 'docs', install_dir: get_option('datadir') / 'doc/ipid')
