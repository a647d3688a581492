# SPDX-License-Identifier: GPL-2.0-or-later
bash_completions = get_option('datadir') / 'bash-completion/completions'
install_data('ipictl.bash', rename: 'ipictl', install_dir: bash_completions)
install_symlink('ipid', pointing_to: 'ipictl', install_dir: bash_completions)

# Debian's zsh does not look in /usr/share/zsh/site-functions.
install_data('ipictl.zsh', rename: '_ipictl', install_dir: get_option('datadir') / 'zsh/vendor-completions')
