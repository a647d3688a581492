// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/rollup/features_in_force.h"

bool suspensions_end(struct suspensions *suspensions, uint64_t now_ns)
{
	bool any = false;

	FOREACH (suspension, suspensions->of)
		if (suspension->cause && suspension->until_ns <= now_ns) {
			suspension->cause = NULL;
			any = true;
		}
	return any;
}

struct features features_in_force(const struct capabilities *capabilities, const struct config *config,
				  bool from_capture, const struct suspensions *suspensions, uint64_t now_ns)
{
	struct features features = capabilities->features;

	if (!from_capture && !config->stacks)
		features_turn_off(&features, FEATURE_STACKS, "Stacks=no");
	if (!config->user_stacks.count)
		features_turn_off(&features, FEATURE_USER_STACKS, "UserStacks=no");
	if (now_ns < capabilities->cost_since_ns)
		features_turn_off_cost(&features);
	/* The setting is a better reason than any that the source has. */
	if (config->noise == NOISE_NO) {
		for (enum feature feature = 0; feature < N_FEATURES; feature++)
			if (feature_is_local(feature))
				features_turn_on(&features, feature);
		features_turn_off_local(&features, "Noise=no");
	}
	if (now_ns < capabilities->noise_since_ns)
		features_turn_off_local(&features, "their events were being set up");
	for (enum feature feature = 0; feature < N_FEATURES; feature++)
		if (suspensions->of[feature].cause)
			features_turn_off(&features, feature, "%s", suspensions->of[feature].cause);
	return features;
}
