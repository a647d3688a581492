ipid-unwinder(8)

; SPDX-License-Identifier: GPL-2.0-or-later

# NAME

ipid-unwinder - names the frames of user stacks for ipid

# DESCRIPTION

*ipid*(8) runs this helper, through _ipid-unwinder.socket_, while *UserStacks=* is
set in *ipid.conf*(5). It is not run by hand, and takes no options.

It reads the memory maps of sending processes and opens their files. A child,
*ipid-parser*, parses those as the user nobody. Its messages are in the journal:

```
journalctl -u 'ipid-unwinder@*'
```

# SEE ALSO

*ipid*(8), *ipid.conf*(5), and _/usr/share/doc/ipid/docs/user-stacks.md_.
