// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/capture/text/symbols.h"

#include "common/base/hash.h"
#include "common/base/table.h"
#include "daemon/source/capture/text/scan.h"

#define SYMBOLS_MAX 65536
/* The kernel's KSYM_NAME_LEN. */
#define SYMBOL_MAX_BYTES 512
/* Symbol N is at 2N + 1, so that the byte before, by which a return address is looked up, is in it too. */
#define ADDRESS_OF(number) (2 * (uint64_t)(number) + 1)
#define NAMELESS (UINT64_C(1) << 63)

struct symbol {
	XXH128_hash_t digest;
	uint64_t address;
	char *name;
	/* N_CONTEXTS for a function that can run in several. */
	enum context context;
};

struct symbols {
	struct table *by_name;
	/* From 1 on: an address of 0 is no function. */
	struct symbol *by_number[SYMBOLS_MAX + 1];
};

static enum context context_of(const char *name)
{
	/* clang-format off */
	/* An interrupt's outermost frame is no proof: its way back to the task runs under that too. */
	static const char *const prefixes[N_CONTEXTS][16] = {
		[CONTEXT_TASK] = { "entry_SYSCALL", "do_syscall_", "ret_from_fork", "process_one_work", "do_idle",
				   "__schedule", "do_exit", "do_user_addr_fault", "irqentry_exit_to_user_mode",
				   "exit_to_user_mode", "do_notify_resume", "el0_svc", "el0t_64_sync" },
		[CONTEXT_SOFTIRQ] = { "handle_softirqs", "__do_softirq" },
		[CONTEXT_HARDIRQ] = { "sysvec_", "__sysvec_", "common_interrupt", "__common_interrupt",
				      "hrtimer_interrupt", "gic_handle_irq", "do_interrupt_handler" },
		[CONTEXT_NMI] = { "asm_exc_nmi", "exc_nmi", "end_repeat_nmi", "nmi_handle" },
	};
	/* clang-format on */

	for (enum context context = 0; context < N_CONTEXTS; context++)
		FOREACH (prefix, prefixes[context])
			if (*prefix && after_prefix(name, *prefix))
				return context;
	return N_CONTEXTS;
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = NEW(struct symbols, 1);

	symbols->by_name = table_new(sizeof(XXH128_hash_t), sizeof(struct symbol), SYMBOLS_MAX);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	TABLE_FOREACH (struct symbol, symbol, symbols->by_name)
		free(symbol->name);
	table_free(symbols->by_name);
	free(symbols);
}

static uint64_t intern(struct symbols *symbols, const char *name, size_t length)
{
	XXH128_hash_t digest = XXH3_128bits(name, length);
	struct symbol *symbol = table_put(symbols->by_name, &digest);

	if (!symbol)
		return NAMELESS | digest.low64 >> 2;
	if (!symbol->name) {
		size_t number = table_count(symbols->by_name);

		symbol->name = must(strndup(name, length));
		symbol->address = ADDRESS_OF(number);
		symbol->context = context_of(symbol->name);
		symbols->by_number[number] = symbol;
	}
	return symbol->address;
}

static bool is_bare_address(const char *text, size_t length, uint64_t *ret)
{
	if (length == 5 && after_prefix(text, "(nil)")) {
		*ret = 0;
		return true;
	}
	return (is_digit(*text) || length == 16) && scan_hex(text, ret) == text + length;
}

const char *symbols_scan(struct symbols *symbols, const char *text, uint64_t *ret_address)
{
	/* A plug-in prints name/0x0, and an NMI's handler is followed by (). */
	size_t length = *text == '(' ? strcspn(text, "+, \t") : strcspn(text, "+/(, \t\n");
	const char *end = text + length;
	uint64_t address;

	if (*end == '+' || *end == '/')
		while (is_digit(*end) || (*end >= 'a' && *end <= 'f') || *end == 'x' || *end == '+' ||
		       *end == '/')
			end++;
	if (is_bare_address(text, length, &address))
		*ret_address = address ? NAMELESS | address >> 1 : 0;
	else if (length == 0 || length > SYMBOL_MAX_BYTES || is_digit(*text) || memchr(text, '=', length))
		return NULL;
	else
		/* perf writes [unknown]. */
		*ret_address = symbols && *text != '[' ? intern(symbols, text, length) : NAMELESS;
	if (end[0] == ' ' && end[1] == '[' && strchr(end, ']'))
		end = strchr(end, ']') + 1;
	return end;
}

static const struct symbol *symbol_at(const struct symbols *symbols, uint64_t address)
{
	return address / 2 <= SYMBOLS_MAX ? symbols->by_number[address / 2] : NULL;
}

const char *symbols_find(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbol_at(symbols, address);

	return symbol ? symbol->name : NULL;
}

bool symbols_tell_context(const struct symbols *symbols, const uint64_t *frames, size_t count,
			  enum context *ret)
{
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = symbol_at(symbols, frames[i]);

		if (symbol && symbol->context != N_CONTEXTS) {
			*ret = symbol->context;
			return true;
		}
	}
	return false;
}
