// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/watched_cpus.h"

void topology_apply_config(struct topology *topology, const struct config *config)
{
	topology_set_configured(topology, &config->isolated);

	struct cpuset reserved = topology->isolated;

	cpuset_join(&reserved, &topology->vcpus);
	topology->watched = topology->possible;
	if (config->cpus.mode == CPUS_LISTED)
		cpuset_intersect(&topology->watched, &config->cpus.list);
	else if (config->cpus.mode == CPUS_ISOLATED && !cpuset_is_empty(&topology->isolated))
		topology->watched = reserved;
	topology->noise = config->noise == NOISE_NO ? (struct cpuset){ 0 } : topology->watched;
	if (config->noise == NOISE_ISOLATED)
		cpuset_intersect(&topology->noise, &reserved);
}
