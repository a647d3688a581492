// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/vm_names.h"

#include <stdio.h>

#define COMMAND_LINE_MAX (128 * KIB)

/* QEMU's options are parted by commas, and two stand for one. Returns the next option. */
static const char *copy_option(const char *list, char *text, size_t size)
{
	size_t length = 0;

	for (; *list && (*list != ',' || *++list == ','); list++)
		if (length + 1 < size)
			text[length++] = *list;
	text[length] = '\0';
	return list;
}

/* "web1", "web1,process=qemu:web1" or "guest=web1,debug-threads=on". */
static void take_name(const char *value, char name[VM_NAME_BYTES])
{
	char option[VM_NAME_BYTES + sizeof("guest=")];

	for (const char *rest = value; *rest;) {
		bool is_first = rest == value;

		rest = copy_option(rest, option, sizeof(option));

		const char *guest =
			is_first && !strchr(option, '=') ? option : after_prefix(option, "guest=");

		if (guest)
			(void)snprintf(name, VM_NAME_BYTES, "%.*s", VM_NAME_BYTES - 1, guest);
	}
}

bool vm_name_in_arguments(const char *arguments, size_t size, char name[VM_NAME_BYTES])
{
	const char *previous = "";

	*name = '\0';
	for (const char *each = arguments; each < arguments + size; each += strlen(each) + 1) {
		if (streq(previous, "-name") || streq(previous, "--name"))
			take_name(each, name);
		previous = each;
	}
	return *name;
}

bool proc_name_vm(uint32_t pid, struct task_facts *facts)
{
	AUTO(string) path = xasprintf("/proc/%u/cmdline", pid);
	AUTO(file) file = fopen(path, "re");
	AUTO(string) arguments = NEW(char, COMMAND_LINE_MAX + 1);

	return file &&
	       vm_name_in_arguments(arguments, fread(arguments, 1, COMMAND_LINE_MAX, file), facts->vm);
}
