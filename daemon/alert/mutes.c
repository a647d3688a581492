// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/alert/mutes.h"

#include "common/base/times.h"

struct mute {
	/* None is every rule, and every CPU. */
	struct globs rules;
	struct cpuset cpus;
	uint64_t since_usec, until_usec;
};

struct mutes {
	unsigned int n_cpus;
	/* Oldest first. */
	struct mute list[MUTES_MAX];
	size_t count;
	/* None lasts beyond it. */
	uint64_t last_usec;
};

#define FOREACH_MUTE(mute, mutes)                                                                            \
	for (typeof (&(mutes)->list[0])(mute) = (mutes)->list; (mute) < (mutes)->list + (mutes)->count;      \
	     (mute)++)

struct mutes *mutes_new(unsigned int n_cpus)
{
	struct mutes *mutes = NEW(struct mutes, 1);

	mutes->n_cpus = n_cpus;
	return mutes;
}

void mutes_free(struct mutes *mutes)
{
	FOREACH_MUTE (mute, mutes)
		globs_clear(&mute->rules);
	free(mutes);
}

static int read_globs(struct globs *globs, json_object *value, struct error *error)
{
	int r = 0;

	if (json_object_is_type(value, json_type_string))
		return globs_add(globs, FIELD_LIKE_RULE, json_object_get_string(value), error);
	if (!json_length(value))
		return fail(error, -EINVAL, "expected globs, as text or a list of text");
	JSON_FOREACH (item, value)
		r = r ?: read_globs(globs, item, error);
	return r;
}

/* Even after a failure the mute can have globs. */
static int read_scope(struct mute *mute, json_object *rules, const char *cpus, unsigned int n_cpus,
		      struct error *error)
{
	if (rules && read_globs(&mute->rules, rules, error) < 0)
		return fail_within(error, -EINVAL, "rule");
	if (cpus && cpuset_parse(cpus, n_cpus, &mute->cpus, error) < 0)
		return fail_within(error, -EINVAL, "cpu");
	if (cpus && cpuset_is_empty(&mute->cpus))
		return fail(error, -EINVAL, "cpu: the list is empty");
	return 0;
}

static int read_duration(json_object *keys, uint64_t *ret_ns, struct error *error)
{
	json_object *duration = json_get(keys, "duration_ns");

	json_object_object_foreach (keys, key, value)
		if (value && !streq(key, "rule") && !streq(key, "cpu") && !streq(key, "duration_ns"))
			return fail(error, -EINVAL, "a mute has rule, cpu and duration_ns, not '%.100s'",
				    key);
	if (!json_object_is_type(duration, json_type_int) || json_object_get_int64(duration) < 0)
		return fail(error, -EINVAL, "duration_ns: expected a number of nanoseconds");
	*ret_ns = json_object_get_uint64(duration);
	if (*ret_ns > RULE_PERIOD_MAX_NS)
		return fail(error, -EINVAL, "a mute lasts at most %s; Enabled=no turns a rule off for good",
			    format_duration(RULE_PERIOD_MAX_NS).text);
	return 0;
}

/* A slip would leave someone to be paged who thinks that they will not be. */
static int check_globs(const struct globs *globs, const struct rule *rules, size_t n_rules,
		       struct error *error)
{
	for (size_t i = 0; i < globs->count; i++) {
		const struct globs one = { &globs->patterns[i], 1 };
		bool is_matched = false;

		for (const struct rule *rule = rules; rule < rules + n_rules; rule++)
			is_matched |= globs_match(&one, rule->name);
		if (!is_matched)
			return fail(error, -EINVAL, "no rule in force matches '%.100s'; see: ipictl rules",
				    globs->patterns[i]);
	}
	return 0;
}

/* NULL for none. */
static char *join(const struct globs *globs)
{
	char *text = NULL;

	for (size_t i = 0; i < globs->count; i++)
		append(&text, "%s%s", i ? "," : "", globs->patterns[i]);
	return text;
}

static bool has_same_scope(const struct mute *a, const struct mute *b)
{
	AUTO(string) left = join(&a->rules);
	AUTO(string) right = join(&b->rules);

	return streq(left, right) && memcmp(&a->cpus, &b->cpus, sizeof(a->cpus)) == 0;
}

/* Returns how many it ended. A NULL `like` ends all. */
static size_t end_mutes(struct mutes *mutes, const struct mute *like, uint64_t now_usec)
{
	size_t count = 0;

	FOREACH_MUTE (mute, mutes)
		if (mute->until_usec > now_usec && (!like || has_same_scope(mute, like))) {
			mute->until_usec = now_usec;
			count++;
		}
	return count;
}

static int lift(struct mutes *mutes, const struct mute *like, uint64_t now_usec, struct error *error)
{
	bool ends_all = !like->rules.count && cpuset_is_empty(&like->cpus);

	if (end_mutes(mutes, ends_all ? NULL : like, now_usec) == 0 && !ends_all)
		return fail(error, -EINVAL, "no mute has just these rules and CPUs; see: ipictl mute");
	return 0;
}

static bool make_room(struct mutes *mutes, uint64_t now_usec)
{
	if (mutes->count < MUTES_MAX)
		return true;
	FOREACH_MUTE (mute, mutes)
		if (mute->until_usec <= now_usec) {
			globs_clear(&mute->rules);
			mutes->count--;
			memmove(mute, mute + 1, (size_t)(mutes->list + mutes->count - mute) * sizeof(*mute));
			return true;
		}
	return false;
}

/* Takes over the globs. */
static void keep(struct mutes *mutes, struct mute *mute)
{
	mutes->list[mutes->count++] = *mute;
	mutes->last_usec = MAX(mutes->last_usec, mute->until_usec);
	mute->rules = (struct globs){ 0 };
}

static int begin(struct mutes *mutes, struct mute *mute, struct error *error)
{
	(void)end_mutes(mutes, mute, mute->since_usec);
	if (!make_room(mutes, mute->since_usec))
		return fail(error, -E2BIG, "%d mutes are in force already; end one", MUTES_MAX);
	keep(mutes, mute);
	return 0;
}

int mutes_change(struct mutes *mutes, json_object *keys, const struct rule *rules, size_t n_rules,
		 uint64_t now_usec, struct error *error)
{
	struct mute mute = { .since_usec = now_usec };
	uint64_t ns = 0;
	int r = read_duration(keys, &ns, error);

	if (r == 0)
		r = read_scope(&mute, json_get(keys, "rule"), json_text(keys, "cpu"), mutes->n_cpus, error);
	mute.until_usec = now_usec + ns / NSEC_PER_USEC;
	if (r == 0 && ns == 0)
		r = lift(mutes, &mute, now_usec, error);
	else if (r == 0)
		r = check_globs(&mute.rules, rules, n_rules, error) ?: begin(mutes, &mute, error);
	globs_clear(&mute.rules);
	return r;
}

bool mutes_cover(const struct mutes *mutes, const char *rule, unsigned int cpu, uint64_t usec)
{
	if (usec >= mutes->last_usec)
		return false;
	FOREACH_MUTE (mute, mutes)
		if (mute->since_usec <= usec && usec < mute->until_usec &&
		    (cpuset_has(&mute->cpus, cpu) || cpuset_is_empty(&mute->cpus)) &&
		    (!mute->rules.count || globs_match(&mute->rules, rule)))
			return true;
	return false;
}

json_object *mutes_describe(const struct mutes *mutes)
{
	json_object *list = json_new_array();

	FOREACH_MUTE (mute, mutes) {
		json_object *item = json_push(list, json_new_object());
		AUTO(string) rules = join(&mute->rules);
		AUTO(string) cpus = cpuset_format(&mute->cpus);

		if (rules)
			json_set_text(item, "rule", rules);
		if (*cpus)
			json_set_text(item, "cpus", cpus);
		json_set_number(item, "since_usec", mute->since_usec);
		json_set_number(item, "until_usec", mute->until_usec);
	}
	return list;
}

void mutes_restore(struct mutes *mutes, json_object *list)
{
	JSON_FOREACH (item, list) {
		struct mute mute = { .since_usec = json_number(item, "since_usec"),
				     .until_usec = json_number(item, "until_usec") };
		struct error ignored;

		if (mutes->count < MUTES_MAX && read_scope(&mute, json_get(item, "rule"),
							   json_text(item, "cpus"), CPUS_MAX, &ignored) == 0)
			keep(mutes, &mute);
		globs_clear(&mute.rules);
	}
}
