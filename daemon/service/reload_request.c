// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/reload_request.h"

#include <fcntl.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/*
 * When a mount namespace is freed, the kernel waits for an expedited grace period, which interrupts every
 * busy CPU. systemd keeps this one until the unit stops, or refuses it once FileDescriptorStoreMax= is
 * reached.
 */
void reload_keep_mount_namespace(void)
{
	int fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		(void)sd_pid_notify_with_fds(0, false, "FDSTORE=1\nFDNAME=reload\nFDPOLL=0", &fd, 1);
	close_fd(&fd);
}

int reload_request(pid_t daemon, struct error *error)
{
	/* So that `systemctl reload` waits for the daemon's READY=1, however soon this process ends. */
	(void)sd_notify(false, "RELOADING=1");
	if (kill(daemon, SIGHUP) == 0)
		return 0;

	int r = fail(error, -ESRCH, "cannot signal process %d: %m", (int)daemon);

	(void)sd_notify(false, "READY=1");
	return r;
}
