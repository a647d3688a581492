// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/machine/host_facts.h"

#include <sys/utsname.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/machine/container.h"

#define FACT_FILE_BYTES (64 << 10)

const struct host_fact host_facts[] = {
	{ "name", "Host", NULL },
	{ "model", "Machine", "/sys/class/dmi/id/product_name" },
	{ "firmware", "Firmware", "/sys/class/dmi/id/bios_version" },
	{ "processor", "Processor", NULL },
	{ "online_cpus", "Online CPUs", "/sys/devices/system/cpu/online" },
	{ "smt", "SMT", "/sys/devices/system/cpu/smt/control" },
	{ "clocksource", "Clock source", "/sys/devices/system/clocksource/clocksource0/current_clocksource" },
	{ "kernel", "Kernel", NULL },
	{ "cmdline", "Boot line", "/proc/cmdline" },
	{ 0 },
};

static void set_fact(json_object *facts, const char *key, char *text)
{
	const char *trimmed = text ? text_trim(text) : "";
	size_t size = 4 * strlen(trimmed) + 1;
	AUTO(string) safe = NEW(char, size);

	text_escape(safe, size, trimmed, strlen(trimmed));
	json_set_text(facts, key, *safe ? safe : NULL);
}

static void set_processor(json_object *facts)
{
	unsigned int name[13] = { 0 };

#ifdef __x86_64__
	for (size_t i = 0; i < 3; i++)
		(void)__get_cpuid(0x80000002 + (unsigned int)i, &name[4 * i], &name[4 * i + 1],
				  &name[4 * i + 2], &name[4 * i + 3]);
#endif
	set_fact(facts, "processor", (char *)name);
}

json_object *host_facts_read(void)
{
	json_object *facts = json_new_object();
	AUTO(string) name = container_host_name();
	struct utsname system = { 0 };

	for (const struct host_fact *fact = host_facts; fact->key; fact++) {
		AUTO(string) text = fact->path ? read_file(fact->path, FACT_FILE_BYTES) : NULL;

		set_fact(facts, fact->key, text);
	}
	(void)uname(&system);

	AUTO(string) kernel = xasprintf("%s %s %s", system.release, system.version, system.machine);

	set_fact(facts, "name", name);
	set_fact(facts, "kernel", kernel);
	set_processor(facts);
	json_set_number(facts, "boot_usec", wall_clock_usec() - clock_ns(CLOCK_BOOTTIME) / NSEC_PER_USEC);
	return facts;
}
