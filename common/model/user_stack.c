// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/user_stack.h"

#include <fnmatch.h>

struct frame {
	char *name, *object;
	/* Within the frame's text, or NULL. */
	const char *place;
	bool has_symbol;
};

struct frames {
	struct frame *at;
	size_t count;
	bool has_ended;
};

static const char *const runtime_objects[] = { "libc.so*",        "libc-[0-9]*",   "ld-*.so*",
					       "libpthread[.-]*", "libdl[.-]*",    "librt[.-]*",
					       "libstdc++.so*",   "libc++*.so*",   "libgcc_s.so*",
					       "libstd-*.so",     "libjemalloc*",  "libtcmalloc*",
					       "libmimalloc*",    "libtbbmalloc*", NULL };

/* Where the program has them linked in. All that such a function calls is the allocator's too. */
static const char *const allocator_entries[] = { "free",
						 "cfree",
						 "malloc",
						 "calloc",
						 "realloc",
						 "malloc_trim",
						 "__libc_free",
						 "__libc_malloc",
						 "__libc_calloc",
						 "__libc_realloc",
						 "operator new",
						 "operator new[[]]",
						 "operator delete",
						 "operator delete[[]]",
						 "je_*",
						 "_rjem_*",
						 "tc_free*",
						 "tc_delete*",
						 "tc_malloc*",
						 "tc_new*",
						 "mi_free*",
						 "mi_malloc*",
						 "__rust_*alloc*",
						 "__rdl_*",
						 NULL };

static const char *const runtime_functions[] = {
	"__*",       "munmap",      "mmap",      "mmap64",    "mremap",
	"madvise",   "mprotect",    "brk",       "sbrk",      "syscall",
	"std::*",    "core::*",     "alloc::*",  "<std::*",   "<core::*",
	"<alloc::*", "tcmalloc::*", "runtime.*", "runtime/*", "internal/runtime/*",
	"syscall.*", NULL
};

/* The program's lambda is inlined into these, and only debug information gives it a frame of its own. */
static const char *const lambda_hosts[] = { "std::thread::_State_impl<*>::_M_run",
					    "std::_Function_handler<*>::_M_invoke", NULL };

static bool matches_any(const char *text, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (fnmatch(*patterns, text, 0) == 0)
			return true;
	return false;
}

/* A function's name can hold anything, so the parts are found from the end. */
static struct frame parse_frame(const char *text)
{
	const char *in = NULL;

	for (const char *at = text; (at = strstr(at, FRAME_IN)); at++)
		in = at;
	if (!in)
		return (struct frame){ xstrdup(text), xstrdup(""), NULL, true };

	const char *object = in + strlen(FRAME_IN);
	int object_length = (int)strcspn(object, " "), name_length = (int)(in - text);
	struct frame frame = { .object = xasprintf("%.*s", object_length, object),
			       .place = after_prefix(object + object_length, FRAME_AT),
			       .has_symbol = !after_prefix(text, "0x") };

	frame.name = frame.has_symbol ? xasprintf("%.*s", name_length, text)
				      : xasprintf("%s+%.*s", frame.object, name_length, text);
	return frame;
}

static void add_frame(struct frames *frames, const char *text)
{
	frames->has_ended |= frame_ends_calls(text);
	if (frames->has_ended)
		return;
	frames->at = grow(frames->at, frames->count, sizeof(*frames->at));
	frames->at[frames->count++] = parse_frame(text);
}

static void frames_clear(struct frames *frames)
{
	for (size_t i = 0; i < frames->count; i++) {
		free(frames->at[i].name);
		free(frames->at[i].object);
	}
	free(frames->at);
}

static bool is_runtime(const struct frame *frame)
{
	return matches_any(frame->object, runtime_objects) ||
	       (frame->has_symbol && matches_any(frame->name, runtime_functions) &&
		!matches_any(frame->name, lambda_hosts));
}

/* The count of frames if there is none. */
static size_t find_caller(const struct frames *frames)
{
	size_t index = 0;

	for (size_t i = 0; i < frames->count; i++)
		if (matches_any(frames->at[i].name, allocator_entries))
			index = i + 1;
	while (index < frames->count && is_runtime(&frames->at[index]))
		index++;
	return index;
}

char *user_stack_caller(const char *stack)
{
	AUTO(string) copy = xstrdup(stack);
	struct frames frames = { 0 };

	for (char *rest = copy; rest;)
		add_frame(&frames, strsep(&rest, ";"));

	size_t index = find_caller(&frames);
	char *caller = index < frames.count ? TAKE(frames.at[index].name) : NULL;

	frames_clear(&frames);
	return caller;
}

static void add_step(char **summary, const struct frame *frame)
{
	append(summary, "%s%s", *summary ? " > " : "", frame->name);
}

char *user_stack_summary(json_object *list)
{
	struct frames frames = { 0 };
	char *summary = NULL;

	JSON_FOREACH (frame, list)
		add_frame(&frames, json_object_get_string(frame) ?: "");
	if (frames.count == 0)
		return NULL;

	size_t caller = find_caller(&frames), entry = caller;
	const char *place = caller < frames.count ? frames.at[caller].place : NULL;

	if (caller < frames.count)
		add_step(&summary, &frames.at[caller]);
	/* Of the runtime's frames, the one that the program called and the one that entered the kernel. */
	while (entry > 0 && !frames.at[--entry].has_symbol)
		continue;
	if (entry > 0)
		add_step(&summary, &frames.at[entry]);
	if (caller > 0)
		add_step(&summary, &frames.at[0]);
	if (place)
		append(&summary, " (%s)", strrchr(place, '/') ? strrchr(place, '/') + 1 : place);
	frames_clear(&frames);
	return summary;
}

char *user_frame_name(const char *text)
{
	struct frame frame = parse_frame(text);

	free(frame.object);
	return frame.name;
}
