// SPDX-License-Identifier: GPL-2.0-or-later
/* The side that reads other people's files, in a process of its own with no privileges. */
#pragma once

/* Just after fork(). It sends 0 or an errno, and then does jobs until the socket is closed. */
__attribute__((noreturn)) void parser_run(int socket);
