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

/* A number of any size is read without a branch: as a word of the record, shifted and masked. */
struct number_reading {
	uint32_t offset, shift;
	uint64_t mask;
	size_t member;
};

/* Of bytes. */
struct reading {
	struct place place;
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
	struct layout *next_use;
	struct number_reading flags, pid;
	size_t min_size;
	/* What all its events have in common. */
	struct event blank;
	size_t n_numbers, n_readings;
	struct number_reading numbers[N_SLOTS];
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

static const struct {
	size_t member;
	bool is_number;
} slots[N_SLOTS] = {
#define X(constant, name)                                                                                    \
	{ offsetof(struct event, name), _Generic((struct event){ 0 }.name, uint64_t                          \
						 : true, default                                             \
						 : false) },
	EVENT_SLOTS(X)
#undef X
};

static struct place place_in(struct layout *layout, const struct tep_format_field *field, bool to_end)
{
	if (!field)
		return (struct place){ 0 };

	struct place place = { (uint32_t)field->offset, to_end ? 0 : (uint32_t)field->size };

	layout->min_size = MAX(layout->min_size, (size_t)place.offset + place.size);
	return place;
}

/* The word ends with the number, or starts the record. A number of an odd size reads as 0. */
static struct number_reading number_in(struct layout *layout, const struct tep_format_field *field,
				       size_t member)
{
	struct place place = place_in(layout, field, false);
	uint32_t end = MAX(place.offset + place.size, 8);

	if (place.size != 1 && place.size != 2 && place.size != 4 && place.size != 8)
		return (struct number_reading){ .member = member };

	uint32_t below =
		BYTE_ORDER == LITTLE_ENDIAN ? place.offset - (end - 8) : end - (place.offset + place.size);

	return (struct number_reading){ end - 8, below * NBBY, UINT64_MAX >> (8 - place.size) * NBBY,
					member };
}

static void add_readings(struct layout *layout, struct tep_event *format)
{
	for (enum slot slot = 0; slot < N_SLOTS; slot++) {
		const struct tep_format_field *field = event_spec_field(layout->spec, format, slot);

		if (!field)
			continue;
		if (slots[slot].is_number) {
			layout->numbers[layout->n_numbers++] = number_in(layout, field, slots[slot].member);
			continue;
		}

		struct reading *reading = &layout->readings[layout->n_readings++];

		if (slot == SLOT_FRAMES)
			reading->how = READ_REST;
		else if (field->flags & TEP_FIELD_IS_DYNAMIC)
			reading->how = READ_LOCATED;
		else
			reading->how = READ_ARRAY;
		reading->place = place_in(layout, field, reading->how == READ_REST);
		reading->member = slots[slot].member;
	}
}

static struct layout *lay_out(const struct event_spec *spec, struct tep_event *format)
{
	struct layout *layout = NEW(struct layout, 1);

	layout->spec = spec;
	layout->blank = event_spec_blank(spec);
	/* The common fields alone take a word. */
	layout->min_size = sizeof(uint64_t);
	layout->flags = number_in(layout, tep_find_common_field(format, "common_flags"), 0);
	layout->pid = number_in(layout, tep_find_common_field(format, "common_pid"), 0);
	add_readings(layout, format);
	return layout;
}

static void free_uses(struct layout *layout)
{
	while (layout) {
		struct layout *next = layout->next_use;

		free(layout);
		layout = next;
	}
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

static bool is_described(const struct decoder *decoder, int id)
{
	return decoder->described[id / NBBY] & 1U << id % NBBY;
}

void decoder_add_formats(struct decoder *decoder, struct tep_handle *formats)
{
	/* Backwards, so that each event's uses end up in the order of the table. */
	for (size_t row = n_event_specs; row-- > 0;) {
		struct tep_event *format = event_spec_find(&event_specs[row], formats);

		if (!format || format->id < 0 || format->id > UINT16_MAX || is_described(decoder, format->id))
			continue;

		struct layout *layout = lay_out(&event_specs[row], format),
			      *later = decoder->layouts[format->id];

		/* Damaged formats can give two events one id. */
		if (later && !streq(later->spec->name, layout->spec->name))
			free_uses(TAKE(later));
		layout->next_use = later;
		decoder->layouts[format->id] = layout;
		decoder->n_ids = MAX(decoder->n_ids, (size_t)format->id + 1);
	}
	for (int i = 0; i < tep_get_events_count(formats); i++) {
		int id = tep_get_event(formats, i)->id;

		if (id >= 0 && id <= UINT16_MAX)
			decoder->described[id / NBBY] |= (uint8_t)(1U << id % NBBY);
	}
}

struct decoder *decoder_new(struct tep_handle *formats, const char *constant_texts)
{
	struct decoder *decoder = NEW(struct decoder, 1);

	note_named_vectors(decoder, constant_texts ?: "");
	/* An id has 16 bits. Pages of the array that no id falls in are never touched. */
	decoder->layouts = NEW(struct layout *, UINT16_MAX + 1);
	decoder_add_formats(decoder, formats);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	for (size_t id = 0; id < decoder->n_ids; id++)
		free_uses(decoder->layouts[id]);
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

static inline uint64_t read_word(const char *record, const struct number_reading *reading)
{
	uint64_t word;

	memcpy(&word, record + reading->offset, sizeof(word));
	return word >> reading->shift & reading->mask;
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

bool decoder_find(const struct decoder *decoder, struct bytes record, const struct layout **ret)
{
	*ret = NULL;
	/* Every record starts with its id. */
	if (record.size < 2)
		return false;

	uint64_t id = read_number(record.data, (struct place){ 0, 2 });

	return (*ret = decoder->layouts[id]) || isset(decoder->described, id);
}

const struct layout *decoder_next_use(const struct layout *use)
{
	return use->next_use;
}

static const struct event_spec *give_loss(struct event *event)
{
	event->type = EVENT_LOSS;
	return NULL;
}

const struct event_spec *decoder_read(const struct decoder *decoder, const struct layout *layout,
				      unsigned int cpu, struct bytes record, struct event *event)
{
	if (record.size < layout->min_size)
		return give_loss(event);
	*event = layout->blank;
	event->cpu = cpu;
	event->tid = (uint32_t)read_word(record.data, &layout->pid);
	event->context = context_of(read_word(record.data, &layout->flags));
	for (const struct number_reading *number = layout->numbers, *end = number + layout->n_numbers;
	     number < end; number++)
		*(uint64_t *)((char *)event + number->member) = read_word(record.data, number);
	for (const struct reading *reading = layout->readings;
	     reading < layout->readings + layout->n_readings; reading++)
		if (!read_bytes(record, reading, (struct bytes *)((char *)event + reading->member)))
			return give_loss(event);
	if (layout->spec->names_vector && !event_set_named_vector(event, find_vector(decoder, event->token)))
		return NULL;
	return !layout->spec->adjust || layout->spec->adjust(event) ? layout->spec : NULL;
}
