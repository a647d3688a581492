// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/query/request.h"

#include "common/base/text.h"
#include "common/base/times.h"
#include "common/model/column.h"

struct parser {
	struct request *request;
	struct request_bounds bounds;
	struct error *error;
};

static int expect(json_object *value, json_type type, struct error *error)
{
	if (!json_object_is_type(value, type))
		return fail(error, -EINVAL, "expected %s, not %s", json_type_to_name(type),
			    json_type_to_name(json_object_get_type(value)));
	if (type == json_type_int && json_object_get_int64(value) < 0)
		return fail(error, -EINVAL, "cannot be negative");
	return 0;
}

static int set_isolated(const struct parser *parser, json_object *value)
{
	parser->request->only_isolated = json_object_get_boolean(value);
	return 0;
}

static int set_all(const struct parser *parser, json_object *value)
{
	parser->request->all = json_object_get_boolean(value);
	return 0;
}

static int set_whole(const struct parser *parser, json_object *value)
{
	parser->request->whole = json_object_get_boolean(value);
	return 0;
}

static int set_exact(const struct parser *parser, json_object *value)
{
	parser->request->exact = json_object_get_boolean(value);
	return 0;
}

static int set_cpu(const struct parser *parser, json_object *value)
{
	struct request *request = parser->request;
	int r = cpuset_parse(json_object_get_string(value), parser->bounds.n_cpus, &request->cpus,
			     parser->error);
	struct cpuset wider;

	if (r < 0 && parser->bounds.may_have_more_cpus &&
	    cpuset_parse(json_object_get_string(value), CPUS_MAX, &wider, &(struct error){ "" }) == 0)
		CPUSET_FOREACH (cpu, &wider)
			if (cpu < parser->bounds.n_cpus) {
				cpuset_add(&request->cpus, cpu);
				r = 0;
			}
	request->has_cpus = true;
	if (r == 0 && cpuset_is_empty(&request->cpus))
		return fail(parser->error, -EINVAL, "the list names no CPU");
	return r;
}

static int set_since(const struct parser *parser, json_object *value)
{
	parser->request->has_since = true;
	parser->request->since_usec = (uint64_t)json_object_get_int64(value);
	return 0;
}

static int set_until(const struct parser *parser, json_object *value)
{
	parser->request->has_until = true;
	parser->request->until_usec = (uint64_t)json_object_get_int64(value);
	return 0;
}

static int set_by(const struct parser *parser, json_object *value)
{
	struct request *request = parser->request;
	bool chosen[N_FIELDS + 1] = { 0 };

	JSON_FOREACH (item, value) {
		const char *key = json_object_get_string(item) ?: "";
		enum field field;

		if (single_key_find(key) < N_SINGLE_KEYS) {
			request->by_singles |= 1U << single_key_find(key);
			continue;
		}
		if (field_parse(key, &field, parser->error) < 0)
			return -EINVAL;
		if (!chosen[field])
			request->by[request->n_by++] = field;
		chosen[field] = true;
	}
	return 0;
}

static int set_of(const struct parser *parser, json_object *value)
{
	parser->request->of = json_object_get_string(value);
	return 0;
}

static int set_sort(const struct parser *parser, json_object *value)
{
	struct request *request = parser->request;
	const char *text = json_object_get_string(value);

	request->sort_direction = (*text == '+') - (*text == '-');
	request->sort = text + (request->sort_direction != 0);
	return 0;
}

static int set_limit(const struct parser *parser, json_object *value)
{
	parser->request->limit = json_object_get_uint64(value);
	return 0;
}

static int set_min_stolen(const struct parser *parser, json_object *value)
{
	parser->request->min_stolen_ns = (uint64_t)json_object_get_int64(value);
	return 0;
}

static struct stall_keys *stall_keys(const struct parser *parser)
{
	parser->request->stall.any = true;
	return &parser->request->stall;
}

static int set_at_ns(const struct parser *parser, json_object *value)
{
	stall_keys(parser)->has_at = true;
	stall_keys(parser)->at_ns = json_object_get_uint64(value);
	return 0;
}

static int set_at_usec(const struct parser *parser, json_object *value)
{
	if (stall_keys(parser)->has_at)
		return fail(parser->error, -EINVAL, "at_ns is given too");
	stall_keys(parser)->has_at = true;
	stall_keys(parser)->at_ns =
		MIN(json_object_get_uint64(value), UINT64_MAX / NSEC_PER_USEC) * NSEC_PER_USEC;
	return 0;
}

static int set_took(const struct parser *parser, json_object *value)
{
	stall_keys(parser)->took_ns = json_object_get_uint64(value);
	return 0;
}

static int set_within(const struct parser *parser, json_object *value)
{
	stall_keys(parser)->has_within = true;
	stall_keys(parser)->within_ns = json_object_get_uint64(value);
	return 0;
}

static int set_stalls(const struct parser *parser, json_object *value)
{
	stall_keys(parser)->list = value;
	return 0;
}

static int set_clock(const struct parser *parser, json_object *value)
{
	stall_keys(parser)->clock = json_object_get_string(value);
	return 0;
}

static bool take_number(char **rest, uint64_t *ret)
{
	struct error ignored;

	return parse_count(strsep(rest, ":") ?: "", 0, INT64_MAX, ret, &ignored) == 0;
}

/* A cursor pins the window, so that every page is cut from the same rows. A follower's has no end. */
static int set_cursor(const struct parser *parser, json_object *value)
{
	struct request *request = parser->request;
	AUTO(string) copy = xstrdup(json_object_get_string(value));
	char *rest = copy;
	bool valid = take_number(&rest, &request->since_usec) && rest;

	request->has_since = true;
	request->has_until = valid && *rest != ':';
	if (request->has_until) {
		valid = take_number(&rest, &request->until_usec);
	} else {
		strsep(&rest, ":");
		/* The clock may have been set back. */
		request->since_usec = MIN(request->since_usec, parser->bounds.live_usec);
	}
	valid = valid && take_number(&rest, &request->offset);
	while (valid && rest)
		valid = request->n_resume < ARRAY_SIZE(request->resume) &&
			take_number(&rest, &request->resume[request->n_resume++]);
	if (!valid || (!request->has_until && !request->n_resume))
		return fail(parser->error, -EINVAL, "it is not one that an answer gave");
	return 0;
}

bool request_cursor_end(json_object *keys, uint64_t *ret_usec)
{
	AUTO(string) copy = xstrdup(json_text(keys, "cursor") ?: "");
	char *rest = copy;
	uint64_t since_usec;

	return take_number(&rest, &since_usec) && take_number(&rest, ret_usec);
}

/* Applied in this order: the cursor overrides the window. */
static const struct request_key {
	const char *key;
	json_type type;
	int (*set)(const struct parser *parser, json_object *value);
} request_keys[] = {
	{ "isolated", json_type_boolean, set_isolated },
	{ "all", json_type_boolean, set_all },
	{ "cpu", json_type_string, set_cpu },
	{ "since_usec", json_type_int, set_since },
	{ "until_usec", json_type_int, set_until },
	{ "by", json_type_array, set_by },
	{ "of", json_type_string, set_of },
	{ "sort", json_type_string, set_sort },
	{ "limit", json_type_int, set_limit },
	{ "exact", json_type_boolean, set_exact },
	{ "whole", json_type_boolean, set_whole },
	{ "min_stolen_ns", json_type_int, set_min_stolen },
	{ "at_ns", json_type_int, set_at_ns },
	{ "at_usec", json_type_int, set_at_usec },
	{ "took_ns", json_type_int, set_took },
	{ "within_ns", json_type_int, set_within },
	{ "stalls", json_type_array, set_stalls },
	{ "clock", json_type_string, set_clock },
	{ "cursor", json_type_string, set_cursor },
};

#define IGNORE_KEY(constant, key, ...) IGNORE_KEY_PREFIX key,
static const char *const ignore_keys[N_FIELDS] = { HIT_FIELDS(IGNORE_KEY) };

/* By enum single_key. */
static const char *const ignore_id_keys[N_ID_KEYS] = { IGNORE_KEY_PREFIX "pid", IGNORE_KEY_PREFIX "tid" };

static int check_key(const char *key, struct error *error)
{
	struct suggestion nearest = { .word = key };
	char shown[64];

	FOREACH (known, request_keys)
		suggest(&nearest, known->key);
	FOREACH (field, fields)
		suggest(&nearest, field->key);
	FOREACH (ignore_key, ignore_keys)
		suggest(&nearest, *ignore_key);
	for (enum single_key id = 0; id < N_ID_KEYS; id++) {
		suggest(&nearest, single_keys[id]);
		suggest(&nearest, ignore_id_keys[id]);
	}
	suggest(&nearest, "rule");
	if (streq(nearest.best, key))
		return 0;
	text_escape(shown, sizeof(shown), key, strlen(key));
	error_format(error, "unknown key '%s'", shown);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

static int add_globs(struct globs *globs, enum field field, json_object *value, struct error *error)
{
	if (fields[field].is_number && json_object_is_type(value, json_type_int))
		return globs_add(globs, field, json_object_get_string(value), error);
	if (!json_object_is_type(value, json_type_array))
		return expect(value, json_type_string, error)
			       ?: globs_add(globs, field, json_object_get_string(value), error);
	JSON_FOREACH (item, value) {
		int r = add_globs(globs, field, item, error);

		if (r < 0)
			return r;
	}
	return 0;
}

/* A number, a list as text, or an array of either. */
static int add_ids(struct ids *ids, json_object *keys, const char *key, struct error *error)
{
	json_object *value = json_get(keys, key);
	int r = value && !json_length(value) ? ids_add(ids, json_object_get_string(value), error) : 0;

	JSON_FOREACH (item, value)
		r = r ?: ids_add(ids, json_object_get_string(item) ?: "", error);
	return r < 0 ? fail_within(error, r, "%s", key) : 0;
}

int request_parse(struct request *request, json_object *keys, struct request_bounds bounds,
		  struct error *error)
{
	const struct parser parser = { request, bounds, error };
	json_object *value;
	int r;

	json_object_object_foreach (keys, key, unused) {
		(void)unused;
		if ((r = check_key(key, error)) < 0)
			return r;
	}
	FOREACH (known, request_keys)
		if ((value = json_get(keys, known->key)) &&
		    (r = expect(value, known->type, error) ?: known->set(&parser, value)) < 0)
			return fail_within(error, r, "%s", known->key);
	for (enum field field = 0; field < N_FIELDS; field++)
		if ((value = json_get(keys, fields[field].key)) &&
		    (r = add_globs(&request->filter.only[field], field, value, error)) < 0)
			return fail_within(error, r, "%s", fields[field].key);
	for (enum field field = 0; field < N_FIELDS; field++)
		if ((value = json_get(keys, ignore_keys[field])) &&
		    (r = add_globs(&request->filter.ignore[field], field, value, error)) < 0)
			return fail_within(error, r, "%s", ignore_keys[field]);
	for (enum single_key id = 0; id < N_ID_KEYS; id++)
		if ((r = add_ids(&request->only_ids[id], keys, single_keys[id], error)
				 ?: add_ids(&request->ignored_ids[id], keys, ignore_id_keys[id], error)) < 0)
			return r;
	if ((value = json_get(keys, "rule")) &&
	    (r = add_globs(&request->rules, FIELD_LIKE_RULE, value, error)) < 0)
		return fail_within(error, r, "rule");
	return 0;
}

void request_clear(struct request *request)
{
	filter_clear(&request->filter);
	globs_clear(&request->rules);
	for (enum single_key id = 0; id < N_ID_KEYS; id++) {
		free(request->only_ids[id].values);
		free(request->ignored_ids[id].values);
	}
}

bool request_ignores_any(const struct request *request)
{
	return filter_ignores_any(&request->filter) || request->ignored_ids[SINGLE_PID].count ||
	       request->ignored_ids[SINGLE_TID].count;
}

bool request_has_single_keys(const struct request *request)
{
	for (enum single_key id = 0; id < N_ID_KEYS; id++)
		if (request->only_ids[id].count || request->ignored_ids[id].count)
			return true;
	return request->by_singles;
}

struct cpuset request_asked_cpus(const struct request *request, const struct cpuset *watched,
				 const struct cpuset *isolated)
{
	struct cpuset asked = request->only_isolated ? *isolated : *watched;

	if (request->has_cpus)
		asked = request->cpus;
	if (request->only_isolated)
		cpuset_intersect(&asked, isolated);
	return asked;
}

bool request_names_vcpus(const struct request *request)
{
	const struct filter *filter = &request->filter;

	return !filter_takes(filter, FIELD_VM, NULL) || !filter_takes(filter, FIELD_VCPU, NULL);
}
