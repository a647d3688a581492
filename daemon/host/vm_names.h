// SPDX-License-Identifier: GPL-2.0-or-later
/* A virtual machine's name, from its monitor's command line. */
#pragma once

#include "daemon/core/host.h"

/* Fills in only `vm`. It can wait, for the process's memory. */
bool proc_name_vm(uint32_t pid, struct task_facts *facts);
/* `arguments` has a NUL after each, and one more at `size`. False if none gives a name. */
bool vm_name_in_arguments(const char *arguments, size_t size, char name[VM_NAME_BYTES]);
