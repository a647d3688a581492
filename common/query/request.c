// SPDX-License-Identifier: GPL-2.0-or-later
/* From a request's keys to struct query. */
#include "common/base/text.h"
#include "common/query/counts.h"
#include "common/query/internal.h"

static int expect(json_object *value, json_type type, struct error *error)
{
	if (!json_object_is_type(value, type))
		return fail(error, -EINVAL, "expected %s, not %s", json_type_to_name(type),
			    json_type_to_name(json_object_get_type(value)));
	if (type == json_type_int && json_object_get_int64(value) < 0)
		return fail(error, -EINVAL, "cannot be negative");
	return 0;
}

static int set_isolated(struct query *query, json_object *value)
{
	query->only_isolated = json_object_get_boolean(value);
	return 0;
}

static int set_whole(struct query *query, json_object *value)
{
	query->whole = json_object_get_boolean(value);
	return 0;
}

static int set_cpu(struct query *query, json_object *value)
{
	/* The database's CPUs, not this machine's. */
	uint64_t n_cpus = query->counts ? cpuset_end(&query->counts->possible) : db_query_number(query->db, "SELECT max(cpu) + 1 FROM cpus") ?: CPUS_MAX;
	int r = cpuset_parse(json_object_get_string(value), (unsigned int)n_cpus, &query->cpus, query->error);

	query->has_cpus = true;
	if (r == 0 && cpuset_is_empty(&query->cpus))
		return fail(query->error, -EINVAL, "the list names no CPU");
	return r;
}

static int set_since(struct query *query, json_object *value)
{
	query->has_since = true;
	query->window.since_usec = (uint64_t)json_object_get_int64(value);
	return 0;
}

static int set_until(struct query *query, json_object *value)
{
	query->has_until = true;
	query->window.until_usec = (uint64_t)json_object_get_int64(value);
	return 0;
}

static int set_by(struct query *query, json_object *value)
{
	bool chosen[N_FIELDS + 1] = { 0 };

	JSON_FOREACH (item, value) {
		enum field field;
		int r = field_parse(json_object_get_string(item) ?: "", &field, query->error);

		if (r < 0)
			return r;
		if (!chosen[field])
			query->by[query->n_by++] = field;
		chosen[field] = true;
	}
	return 0;
}

static int set_of(struct query *query, json_object *value)
{
	query->of = json_object_get_string(value);
	return 0;
}

static int set_sort(struct query *query, json_object *value)
{
	const char *text = json_object_get_string(value);

	query->sort_direction = (*text == '+') - (*text == '-');
	query->sort = text + (query->sort_direction != 0);
	return 0;
}

static int set_limit(struct query *query, json_object *value)
{
	query->limit = json_object_get_uint64(value);
	return 0;
}

static bool take_number(char **rest, uint64_t *ret)
{
	struct error ignored;

	return parse_count(strsep(rest, ":") ?: "", 0, INT64_MAX, ret, &ignored) == 0;
}

/* A cursor pins the window, so that every page is cut from the same rows. A follower's has no end. */
static int set_cursor(struct query *query, json_object *value)
{
	AUTO(string) copy = xstrdup(json_object_get_string(value));
	struct window *window = &query->window;
	char *rest = copy;
	bool valid = take_number(&rest, &window->since_usec) && rest;

	query->has_since = true;
	query->has_until = valid && *rest != ':';
	if (query->has_until) {
		valid = take_number(&rest, &window->until_usec);
	} else {
		strsep(&rest, ":");
		/* The clock may have been set back. */
		window->since_usec = MIN(window->since_usec, query->live_usec);
	}
	valid = valid && take_number(&rest, &query->offset);
	while (valid && rest)
		valid = query->n_resume < ARRAY_SIZE(query->resume) &&
			take_number(&rest, &query->resume[query->n_resume++]);
	if (!valid || (!query->has_until && !query->n_resume))
		return fail(query->error, -EINVAL, "it is not one that an answer gave");
	return 0;
}

bool query_is_later_page(json_object *request, uint64_t usec)
{
	AUTO(string) copy = xstrdup(json_text(request, "cursor") ?: "");
	char *rest = copy;
	uint64_t since_usec, until_usec;

	return take_number(&rest, &since_usec) && take_number(&rest, &until_usec) && until_usec <= usec;
}

/* Applied in this order: the cursor overrides the window. */
static const struct request_key {
	const char *key;
	json_type type;
	int (*set)(struct query *query, json_object *value);
} request_keys[] = {
	{ "isolated", json_type_boolean, set_isolated },
	{ "cpu", json_type_string, set_cpu },
	{ "since_usec", json_type_int, set_since },
	{ "until_usec", json_type_int, set_until },
	{ "by", json_type_array, set_by },
	{ "of", json_type_string, set_of },
	{ "sort", json_type_string, set_sort },
	{ "limit", json_type_int, set_limit },
	{ "whole", json_type_boolean, set_whole },
	{ "cursor", json_type_string, set_cursor },
};

static int check_key(const char *key, struct error *error)
{
	struct suggestion nearest = { .word = key };
	char shown[64];

	FOREACH (known, request_keys)
		suggest(&nearest, known->key);
	FOREACH (field, fields)
		suggest(&nearest, field->key);
	suggest(&nearest, "rule");
	if (streq(nearest.best, key))
		return 0;
	text_escape(shown, sizeof(shown), key, strlen(key));
	error_format(error, "unknown key '%s'", shown);
	suggestion_explain(&nearest, "", error);
	return -EINVAL;
}

static int add_globs(struct query *query, struct globs *globs, enum field field, json_object *value)
{
	if (!json_object_is_type(value, json_type_array))
		return expect(value, json_type_string, query->error)
			       ?: globs_add(globs, field, json_object_get_string(value), query->error);
	JSON_FOREACH (item, value) {
		int r = add_globs(query, globs, field, item);

		if (r < 0)
			return r;
	}
	return 0;
}

int request_parse(struct query *query, json_object *request)
{
	json_object *value;
	int r;

	json_object_object_foreach (request, key, unused) {
		(void)unused;
		if ((r = check_key(key, query->error)) < 0)
			return r;
	}
	FOREACH (known, request_keys)
		if ((value = json_get(request, known->key)) &&
		    (r = expect(value, known->type, query->error) ?: known->set(query, value)) < 0)
			return fail_within(query->error, r, "%s", known->key);
	for (enum field field = 0; field < N_FIELDS; field++)
		if ((value = json_get(request, fields[field].key)) &&
		    (r = add_globs(query, &query->filter.only[field], field, value)) < 0)
			return fail_within(query->error, r, "%s", fields[field].key);
	if ((value = json_get(request, "rule")) &&
	    (r = add_globs(query, &query->rules, FIELD_LIKE_RULE, value)) < 0)
		return fail_within(query->error, r, "rule");
	return 0;
}
