// SPDX-License-Identifier: GPL-2.0-or-later
/* The socket behind --listen. */
#pragma once

#include "common/base/util.h"

/* `address` is PORT, :PORT, HOST:PORT or [IPV6]:PORT. With no host it is loopback. Returns the socket. */
int listener_open(const char *address, struct error *error);
/* HOST:PORT, as it was bound. */
char *listener_describe(int fd);
