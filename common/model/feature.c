// SPDX-License-Identifier: GPL-2.0-or-later
#include "common/model/feature.h"

const struct feature_info feature_info[N_FEATURES] = {
#define X(constant, ...) { __VA_ARGS__ },
	FEATURES(X)
#undef X
};

void features_turn_off(struct features *features, enum feature feature, const char *cause, ...)
{
	va_list arguments;

	if (!features_have(features, feature))
		return;
	va_start(arguments, cause);

	AUTO(string) text = xvasprintf(cause, arguments);

	va_end(arguments);
	(void)snprintf(features->missing[feature], sizeof(features->missing[feature]), "%.79s: %s", text,
		       feature_info[feature].consequence);
}

/* No consequence has a colon. */
size_t feature_cause_length(const char *reason)
{
	const char *colon = strrchr(reason, ':');

	return colon ? (size_t)(colon - reason) : strlen(reason);
}

void features_turn_off_cost(struct features *features)
{
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (feature_info[feature].costs_target)
			features_turn_off(features, feature, "Cost=no");
}

bool features_have_any_local(const struct features *features)
{
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (feature_is_local(feature) && features_have(features, feature))
			return true;
	return false;
}

void features_turn_off_local(struct features *features, const char *cause)
{
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (feature_is_local(feature))
			features_turn_off(features, feature, "%s", cause);
}

void features_turn_on(struct features *features, enum feature feature)
{
	memset(features->missing[feature], 0, sizeof(features->missing[feature]));
}

json_object *features_to_json(const struct features *features)
{
	json_object *all = json_new_object();

	for (enum feature feature = 0; feature < N_FEATURES; feature++) {
		json_object *one = json_set(all, feature_info[feature].name, json_new_object());

		json_set_bool(one, "available", features_have(features, feature));
		if (!features_have(features, feature))
			json_set_text(one, "reason", features->missing[feature]);
	}
	return all;
}
