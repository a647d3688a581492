// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/analysis/vcpus.h"

#include <ctype.h>
#include <stdio.h>

#include "common/machine/vcpus.h"

#define DIGITS "0123456789"

/* systemd writes each special byte of a unit's name as \xNN. */
static void unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++)
		if (after_prefix(from, "\\x") && isxdigit((unsigned char)from[2]) &&
		    isxdigit((unsigned char)from[3])) {
			*to = (char)strtol((char[]){ from[2], from[3], '\0' }, NULL, 16);
			from += 4;
		} else {
			*to = *from++;
		}
	*to = '\0';
}

/* libvirt's machines are "qemu-ID-NAME". */
static const char *without_domain_id(const char *machine)
{
	const char *id = after_prefix(machine, "qemu-");
	size_t digits = id ? strspn(id, DIGITS) : 0;

	return digits && id[digits] == '-' ? id + digits + 1 : machine;
}

/* "machine-NAME.scope", or without systemd "NAME.libvirt-qemu". */
const char *vm_name_in_cgroup(struct names *names, const char *path)
{
	AUTO(string) copy = xstrdup(path ?: "");

	for (char *rest = copy, *component; (component = strsep(&rest, "/"));) {
		char *suffix = strrchr(component, '.');
		bool is_scope = after_prefix(component, "machine-") && streq(suffix, ".scope");

		if (!suffix || (!is_scope && !streq(suffix, ".libvirt-qemu")))
			continue;

		char *machine = component + (is_scope ? strlen("machine-") : 0);

		*suffix = '\0';
		unescape(machine);
		return *machine ? names_intern(names, without_domain_id(machine)) : NULL;
	}
	return NULL;
}

void vcpu_note_guest(struct task *task, const struct event *event)
{
	struct vcpu *vcpu = &task->vcpu;
	bool has_new_id = event->token != VCPU_ID_UNKNOWN && !vcpu->has_id;

	if (vcpu->runs_guest && !has_new_id)
		return;
	vcpu->runs_guest = true;
	vcpu->has_id = has_new_id;
	vcpu->id = (uint32_t)event->token;
	vcpu->judged_comm = NULL;
}

/* KVM's id is the last resort: on x86 it is the APIC's, which can have gaps that the monitor's has not. */
static void judge(struct names *names, struct task *task)
{
	struct vcpu *vcpu = &task->vcpu;
	int64_t number = vcpu_number_in_name(task->comm ?: "");
	char text[24];

	if (number < 0 && vcpu->has_id)
		number = vcpu->id;
	(void)snprintf(text, sizeof(text), "%" PRId64, number);
	vcpu->judged_comm = task->comm;
	vcpu->number = number < 0 ? NULL : names_intern(names, text);
	vcpu->awaits_name = (vcpu->number || vcpu->runs_guest) && !vcpu->vm;
	if (!vcpu->number && !vcpu->runs_guest)
		vcpu->vm = NULL;
}

/* The command line comes first, as libvirt leaves some characters out of a cgroup's name, and cuts it. */
enum lookup vcpu_work_out(struct tasks *tasks, struct task *task, uint64_t time_ns)
{
	const struct host *host = tasks_host(tasks);
	struct names *names = tasks_names(tasks);
	struct vcpu *vcpu = &task->vcpu;

	if (vcpu->judged_comm != task->comm)
		judge(names, task);
	if (!vcpu->awaits_name)
		return LOOKUP_DONE;
	if (host->prepare_vm && task->pid) {
		enum lookup lookup = host->prepare_vm(host->context, task->pid, time_ns);
		struct task_facts facts;

		if (lookup == LOOKUP_RUNNING)
			return lookup;
		if (lookup == LOOKUP_DONE && host->name_vm(host->context, task->pid, &facts))
			vcpu->vm = names_intern(names, facts.vm);
	}
	vcpu->vm = vcpu->vm ?: vm_name_in_cgroup(names, tasks_owner(tasks, task->tid).cgroup);
	vcpu->awaits_name = false;
	return LOOKUP_DONE;
}
