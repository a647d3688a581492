// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/config/settings.h"

#include "common/machine/vcpus.h"

int settings_load(struct settings *settings, const struct options *options, struct error *error)
{
	struct error warning;
	int r = topology_read("", NULL, &settings->topology, &warning, error);

	if (r == 0)
		r = options_load_config(options, cpuset_end(&settings->topology.possible), &settings->config,
					error);
	if (r < 0)
		return r;
	settings->options = options;
	settings->topology.vcpus = vcpus_find_pinned();
	topology_apply_config(&settings->topology, settings->config);
	return 0;
}

void settings_read_again(const struct settings *settings, bool reload, struct settings_reading *ret)
{
	struct error error;

	*ret = (struct settings_reading){ 0 };
	ret->result = topology_read("", &settings->topology, &ret->topology, &ret->warning, &ret->error);
	if (ret->result < 0)
		return;
	if (reload && options_load_config(settings->options, cpuset_end(&ret->topology.possible),
					  &ret->config, &error) < 0)
		ret->config_error = error;
	ret->topology.vcpus = vcpus_find_pinned();
	topology_apply_config(&ret->topology, ret->config ?: settings->config);
}
