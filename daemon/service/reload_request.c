// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/service/reload_request.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

void reload_take_rights_of(pid_t daemon)
{
	AUTO(string) folder = xasprintf("/proc/%d", (int)daemon);
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct stat status;

	if (stat(folder, &status) == 0 && setgroups(0, NULL) == 0 && setgid(status.st_gid) == 0)
		(void)syscall(SYS_capset,
			      &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3, 0 }, none);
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
