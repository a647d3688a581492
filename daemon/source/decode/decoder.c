// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/decode/decoder.h"

/* In common_flags. They have kept their values since the flags were first exported. */
enum {
	COMMON_FLAG_HARDIRQ = 0x08,
	COMMON_FLAG_SOFTIRQ = 0x10,
	COMMON_FLAG_NMI = 0x40,
};

struct place {
	uint32_t offset, size;
};

struct reading {
	struct place place;
	/* For bytes. */
	enum {
		READ_ARRAY,
		/* The place holds the offset and the length of the data: __data_loc. */
		READ_LOCATED,
		/* The data runs to the record's end. */
		READ_REST,
	} how;
	size_t member;
};

struct layout {
	const struct event_spec *spec;
	struct place flags, pid;
	size_t min_size;
	/* What all its events have in common. */
	struct event blank;
	/* The first `n_numbers` are numbers, as those slots come first. */
	size_t n_numbers, n_readings;
	struct reading readings[N_SLOTS];
};

struct decoder {
	/* By event id. */
	struct layout **layouts;
	size_t n_ids;
	/* A bit for each id that has a format, used or not. */
	uint8_t described[(UINT16_MAX + 1) / NBBY];
	/* arm64 has a handful of IPIs. */
	struct named_vector {
		uint64_t text_address;
		enum vector vector;
	} named_vectors[64];
	size_t n_named_vectors;
};

static const size_t slot_members[N_SLOTS] = {
	[SLOT_TARGET] = offsetof(struct event, target),
	[SLOT_FUNCTION] = offsetof(struct event, function),
	[SLOT_CALLSITE] = offsetof(struct event, callsite),
	[SLOT_TOKEN] = offsetof(struct event, token),
	[SLOT_TASK] = offsetof(struct event, task),
	[SLOT_FLAGS] = offsetof(struct event, flags),
	[SLOT_MASK] = offsetof(struct event, mask),
	[SLOT_NAME] = offsetof(struct event, name),
	[SLOT_OLD_NAME] = offsetof(struct event, old_name),
	[SLOT_FRAMES] = offsetof(struct event, frames),
};

static struct place place_in(struct layout *layout, const struct tep_format_field *field, bool to_end)
{
	if (!field)
		return (struct place){ 0 };

	struct place place = { (uint32_t)field->offset, to_end ? 0 : (uint32_t)field->size };

	layout->min_size = MAX(layout->min_size, (size_t)place.offset + place.size);
	return place;
}

static struct layout *lay_out(const struct event_spec *spec, struct tep_event *format)
{
	struct layout *layout = NEW(struct layout, 1);

	layout->spec = spec;
	layout->blank = (struct event){ .type = spec->type, .vector = spec->vector };
	layout->flags = place_in(layout, tep_find_common_field(format, "common_flags"), false);
	layout->pid = place_in(layout, tep_find_common_field(format, "common_pid"), false);
	for (enum slot slot = 0; slot < N_SLOTS; slot++) {
		const struct tep_format_field *field = event_spec_field(spec, format, slot);

		if (!field)
			continue;

		struct reading *reading = &layout->readings[layout->n_readings++];

		if (slot < SLOT_MASK)
			layout->n_numbers++;
		else if (slot == SLOT_FRAMES)
			reading->how = READ_REST;
		else if (field->flags & TEP_FIELD_IS_DYNAMIC)
			reading->how = READ_LOCATED;
		else
			reading->how = READ_ARRAY;
		reading->place = place_in(layout, field, reading->how == READ_REST);
		reading->member = slot_members[slot];
	}
	return layout;
}

static enum vector find_vector(const struct decoder *decoder, uint64_t text_address)
{
	for (size_t i = 0; i < decoder->n_named_vectors; i++)
		if (decoder->named_vectors[i].text_address == text_address)
			return decoder->named_vectors[i].vector;
	return VECTOR_NONE;
}

/* A line is like: 0xffff800081234567 : "Function call interrupts" */
static void note_named_vectors(struct decoder *decoder, const char *constant_texts)
{
	AUTO(string) copy = xstrdup(constant_texts);
	char *rest = copy;

	while (rest && decoder->n_named_vectors < ARRAY_SIZE(decoder->named_vectors)) {
		char *text;
		uint64_t address = strtoull(strsep(&rest, "\n"), &text, 16);
		enum vector vector = vector_from_text(text);

		if (vector && !find_vector(decoder, address))
			decoder->named_vectors[decoder->n_named_vectors++] =
				(struct named_vector){ address, vector };
	}
}

struct decoder *decoder_new(struct tep_handle *formats, const char *constant_texts)
{
	struct decoder *decoder = NEW(struct decoder, 1);

	note_named_vectors(decoder, constant_texts ?: "");
	/* An id has 16 bits. Pages of the array that no id falls in are never touched. */
	decoder->layouts = NEW(struct layout *, UINT16_MAX + 1);
	for (const struct event_spec *spec = event_specs; spec < event_specs + n_event_specs; spec++) {
		struct tep_event *format = event_spec_find(spec, formats);

		if (!format || format->id < 0 || format->id > UINT16_MAX || decoder->layouts[format->id])
			continue;
		decoder->layouts[format->id] = lay_out(spec, format);
		decoder->n_ids = MAX(decoder->n_ids, (size_t)format->id + 1);
	}
	for (int i = 0; i < tep_get_events_count(formats); i++) {
		int id = tep_get_event(formats, i)->id;

		if (id >= 0 && id <= UINT16_MAX)
			decoder->described[id / NBBY] |= (uint8_t)(1U << id % NBBY);
	}
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	for (size_t id = 0; id < decoder->n_ids; id++)
		free(decoder->layouts[id]);
	free(decoder->layouts);
	free(decoder);
}

static inline uint64_t read_number(const char *record, struct place place)
{
	const char *at = record + place.offset;
	uint64_t u64;
	uint32_t u32;
	uint16_t u16;

	/* Commonest first. */
	if (place.size == 8) {
		memcpy(&u64, at, 8);
		return u64;
	}
	if (place.size == 4) {
		memcpy(&u32, at, 4);
		return u32;
	}
	if (place.size == 1)
		return (unsigned char)*at;
	if (place.size != 2)
		return 0;
	memcpy(&u16, at, 2);
	return u16;
}

static enum context context_of(uint64_t flags)
{
	if (flags & COMMON_FLAG_NMI)
		return CONTEXT_NMI;
	if (flags & COMMON_FLAG_HARDIRQ)
		return CONTEXT_HARDIRQ;
	return flags & COMMON_FLAG_SOFTIRQ ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

static bool read_bytes(struct bytes record, const struct reading *reading, struct bytes *ret)
{
	struct place place = reading->place;

	if (reading->how == READ_LOCATED) {
		uint32_t location = (uint32_t)read_number(record.data, place);

		place = (struct place){ location & UINT16_MAX, location >> 16 };
		if (place.offset + place.size > record.size)
			return false;
	}
	*ret = (struct bytes){ record.data + place.offset,
			       reading->how == READ_REST ? record.size - place.offset : place.size };
	return true;
}

static const struct event_spec *give_none(struct event *event, bool is_lost)
{
	event->type = is_lost ? EVENT_LOSS : EVENT_NONE;
	return NULL;
}

const struct event_spec *decoder_read(struct decoder *decoder, unsigned int cpu, struct bytes record,
				      struct event *event)
{
	/* Every record starts with its id. */
	if (record.size < 2)
		return give_none(event, true);

	uint64_t id = read_number(record.data, (struct place){ 0, 2 });
	const struct layout *layout = decoder->layouts[id];

	if (!layout)
		return give_none(event, isclr(decoder->described, id));
	if (record.size < layout->min_size)
		return give_none(event, true);
	*event = layout->blank;
	event->cpu = cpu;
	event->tid = (uint32_t)read_number(record.data, layout->pid);
	event->context = context_of(read_number(record.data, layout->flags));

	const struct reading *reading = layout->readings;

	for (const struct reading *end = reading + layout->n_numbers; reading < end; reading++)
		*(uint64_t *)((char *)event + reading->member) = read_number(record.data, reading->place);
	for (; reading < layout->readings + layout->n_readings; reading++)
		if (!read_bytes(record, reading, (struct bytes *)((char *)event + reading->member)))
			return give_none(event, true);
	if (layout->spec->names_vector && !(event->vector = find_vector(decoder, event->token)))
		return NULL;
	return !layout->spec->adjust || layout->spec->adjust(event) ? layout->spec : NULL;
}
