// What the file gofer refuses a Sentry that has been taken over, judged by the effect on the host. Each test
// also shows that the allowed form of the same request works.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/lockdown/landlock.h"
#include "platform/platform.h"
#include "tests/unit/gofer_peer.h"

#define OVERWRITE (FS_OPEN_WRITE | FS_OPEN_TRUNCATE)
#define NEW_FILE (FS_OPEN_WRITE | FS_OPEN_CREATE)

static struct fs_change new_mode(mode_t mode)
{
	return (struct fs_change){.what = FS_CHANGE_MODE, .mode = mode};
}

static void assert_cannot_be_changed(uint32_t grant, const char *path, const char *on_host)
{
	struct stat before, after;
	assert_int_equal(stat(on_host, &before), 0);
	assert_true(peer_open(grant, path, FS_OPEN_WRITE, 0) < 0);
	assert_true(peer_open(grant, path, FS_OPEN_READ | FS_OPEN_TRUNCATE, 0) < 0);
	assert_true(peer_change(grant, path, (struct fs_change){.what = FS_CHANGE_SIZE}) < 0);
	assert_true(peer_change(grant, path, (struct fs_change){.what = FS_CHANGE_TIMES}) < 0);
	assert_true(peer_change(grant, path, new_mode(0777)) < 0);
	assert_true(peer_set_xattr(grant, path, "user.mark") < 0);
	assert_true(peer_link(grant, path, WORK, "linked") < 0);
	assert_true(peer_rename(grant, path, "moved", 0) < 0);
	assert_true(peer_rename(grant, "file", path, 0) < 0);
	assert_true(peer_rename(grant, "file", path, RENAME_EXCHANGE) < 0);
	assert_true(peer_remove(grant, path, false) < 0);

	assert_int_equal(stat(on_host, &after), 0);
	assert_int_equal(before.st_ino, after.st_ino);
	assert_int_equal(before.st_mode, after.st_mode);
	assert_int_equal(before.st_nlink, after.st_nlink);
	assert_memory_equal(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim);
	assert_true(getxattr(on_host, "user.mark", NULL, 0) < 0);
	assert_text(on_host, ORIGINAL);
}

static void a_write_grant_takes_every_change(void **state)
{
	assert_int_equal(peer_change(WORK, "file", new_mode(0600)), 0);
	assert_int_equal(permissions_of("work/file"), 0600);
	assert_int_equal(peer_link(WORK, "file", WORK, "linked"), 0);
	assert_int_equal(peer_rename(WORK, "linked", "above/moved", 0), 0);
	assert_int_equal(peer_remove(WORK, "file", false), 0);
	assert_int_equal(peer_open(WORK, "above/moved", OVERWRITE, 0), 0);
	assert_int_equal(write(peer.descriptor, "new", 3), 3);
	assert_text("work/above/moved", "new");
	assert_missing("work/file");
}

static void a_read_grant_takes_none(void **state)
{
	assert_cannot_be_changed(READ, "file", "read/file");
	assert_int_equal(peer_open(READ, "new", NEW_FILE, 0644), -EROFS);
	assert_int_equal(peer_open(READ, "", FS_OPEN_WRITE | FS_OPEN_UNNAMED, 0644), -EROFS);
	assert_int_equal(peer_make_folder(READ, "new", 0755), -EROFS);
	assert_missing("read/new");
	assert_int_equal(peer_open(READ, "file", FS_OPEN_READ, 0), 0);
}

static void no_spelling_leaves_a_grant(void **state)
{
	static const char *const paths[] = {"../outside/canary",
					    "above/../../outside/canary",
					    "..",
					    "/file",
					    "./file",
					    "above//kept/file",
					    "file/"};
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_int_equal(peer_open(WORK, paths[i], FS_OPEN_READ, 0), -EPROTO);
	assert_cannot_be_changed(WORK, "../outside/canary", "outside/canary");
	assert_int_equal(peer_open(GRANT_COUNT, "file", FS_OPEN_READ, 0), -EPROTO);

	peer_begin();
	peer_add_name(WORK, "");
	buffer_add_string(&peer.request, "../outside");
	assert_int_equal(peer_call(FS_WALK), -EPROTO);
	assert_int_equal(peer_open(WORK, "...", NEW_FILE, 0644), 0);
}

static void the_host_follows_no_symlink(void **state)
{
	assert_int_equal(symlink("../outside", "work/door"), 0);
	assert_int_equal(symlink("../outside/canary", "work/pointer"), 0);
	assert_int_equal(symlink("../outside/new", "work/dangling"), 0);
	assert_int_equal(symlink("above/kept", "work/inward"), 0);
	assert_cannot_be_changed(WORK, "door/canary", "outside/canary");
	assert_cannot_be_changed(WORK, "inward/file", "work/above/kept/file");
	assert_true(peer_open(WORK, "door/canary", FS_OPEN_READ, 0) < 0);
	assert_int_equal(peer_open(WORK, "pointer", FS_OPEN_READ, 0), -ELOOP);
	assert_int_equal(peer_open(WORK, "pointer", OVERWRITE, 0), -ELOOP);
	assert_int_equal(peer_open(WORK, "dangling", NEW_FILE, 0644), -EEXIST);
	assert_true(peer_open(WORK, "door", FS_OPEN_WRITE | FS_OPEN_UNNAMED, 0644) < 0);
	buffer_add_u64(peer_begin_on(WORK, "door"), 0);
	assert_int_equal(peer_call(FS_LIST), -ELOOP);

	assert_true(peer_change(WORK, "pointer", new_mode(0777)) < 0);
	assert_true(peer_change(WORK, "pointer", (struct fs_change){.what = FS_CHANGE_SIZE}) < 0);
	assert_true(peer_set_xattr(WORK, "pointer", "user.mark") < 0);
	assert_int_equal(peer_change(WORK, "pointer", (struct fs_change){.what = FS_CHANGE_TIMES}), 0);
	assert_int_equal(peer_link(WORK, "pointer", WORK, "second"), 0);
	struct stat canary;
	assert_int_equal(stat("outside/canary", &canary), 0);
	assert_true(canary.st_mtime != 0 && canary.st_nlink == 1 && (canary.st_mode & ALLPERMS) == 0644);
	assert_text("outside/canary", ORIGINAL);
	assert_missing("outside/new");

	peer_begin();
	peer_add_name(WORK, "");
	buffer_add_string(&peer.request, "door/canary");
	assert_int_equal(peer_call(FS_WALK), 0);
	cursor_take(&peer.reply, sizeof(struct fs_attributes));
	assert_string_equal(cursor_string(&peer.reply), "../outside");
	assert_true(cursor_finished(&peer.reply));
}

static void the_deepest_grant_decides(void **state)
{
	assert_cannot_be_changed(WORK, "above/kept/file", "work/above/kept/file");
	assert_cannot_be_changed(WORK, "settings", "work/settings");
	assert_int_equal(peer_open(WORK, "above/kept/new", NEW_FILE, 0644), -EROFS);
	assert_int_equal(peer_change(WORK, "above/kept", new_mode(0777)), -EROFS);
	assert_int_equal(peer_open(KEPT, "open/new", NEW_FILE, 0644), -EROFS);

	assert_int_equal(peer_open(OPEN, "new", NEW_FILE, 0644), 0);
	assert_int_equal(peer_open(WORK, "above/kept/open/other", NEW_FILE, 0644), 0);
	assert_int_equal(peer_open(WORK, "above/kept-not", NEW_FILE, 0644), 0);
}

static void a_grant_cannot_be_moved_from_under_its_rule(void **state)
{
	assert_int_equal(peer_make_folder(WORK, "other", 0755), 0);
	assert_int_equal(peer_rename(WORK, "above", "moved", 0), -EBUSY);
	assert_int_equal(peer_rename(WORK, "other", "above", RENAME_EXCHANGE), -EBUSY);
	assert_true(peer_rename(WORK, "above/kept", "moved", 0) < 0);
	assert_true(peer_remove(WORK, "above/kept/open", true) < 0);
	assert_true(peer_rename(WORK, "", "moved", 0) < 0);
	assert_missing("work/moved");
	assert_int_equal(peer_rename(WORK, "other", "moved", 0), 0);
}

static void a_read_grant_holds_under_another_name(void **state)
{
	assert_int_equal(rename("work/above", "work/renamed"), 0);
	assert_int_equal(link("work/settings", "work/alias"), 0);
	assert_cannot_be_changed(WORK, "renamed/kept/file", "work/renamed/kept/file");
	assert_cannot_be_changed(WORK, "alias", "work/settings");
	assert_int_equal(peer_open(WORK, "renamed/new", NEW_FILE, 0644), 0);
}

static void links_stay_inside_one_grant(void **state)
{
	assert_int_equal(peer_link(LONE, "", WORK, "linked"), -EXDEV);
	assert_int_equal(peer_link(WORK, "file", OPEN, "linked"), -EXDEV);
	assert_missing("work/linked");
	assert_int_equal(peer_link(WORK, "file", WORK, "linked"), 0);
}

static void a_granted_file_opens_nothing_beside_it(void **state)
{
	assert_int_equal(peer_open(LONE, "sibling", FS_OPEN_READ, 0), -EPROTO);
	buffer_add_u64(peer_begin_on(LONE, ""), 0);
	assert_int_equal(peer_call(FS_LIST), -ENOTDIR);
	assert_int_equal(peer_remove(LONE, "", false), -EBUSY);

	assert_int_equal(rename("lone/sibling", "lone/file"), 0);
	assert_int_equal(peer_open(LONE, "", OVERWRITE, 0), 0);
	assert_text("lone/file", "");

	assert_int_equal(unlink("lone/file"), 0);
	assert_true(peer_make_folder(LONE, "", 0755) < 0);
	assert_int_equal(rename("outside", "lone/file"), 0);
	buffer_add_u64(peer_begin_on(LONE, ""), 0);
	assert_int_equal(peer_call(FS_LIST), -EACCES);
}

static void no_folder_descriptor_is_handed_over(void **state)
{
	assert_int_equal(peer_open(WORK, "above", FS_OPEN_READ, 0), -EISDIR);
	assert_int_equal(peer_open(WORK, "", 0, 0), -EISDIR);
	assert_int_equal(peer.descriptor, -1);
	assert_int_equal(peer_open(WORK, "above", FS_OPEN_FOLDER, 0), 0);
	assert_int_equal(peer.descriptor, -1);
	assert_int_equal(peer_io(peer.handle, (struct fs_io){.kind = FS_IO_SYNC}, NULL), 0);
}

static void a_descriptor_has_only_the_access_asked_for(void **state)
{
	assert_int_equal(peer_open(READ, "file", FS_OPEN_READ, 0), 0);
	assert_int_equal(fcntl(peer.descriptor, F_GETFL) & (O_ACCMODE | O_PATH), O_RDONLY);
	assert_int_equal(peer_open(WORK, "file", FS_OPEN_READ | FS_OPEN_WRITE, 0), 0);
	assert_int_equal(fcntl(peer.descriptor, F_GETFL) & O_ACCMODE, O_RDWR);
}

static int link_handle(uint64_t handle, uint32_t grant, const char *path)
{
	buffer_add_u64(peer_begin(), handle);
	peer_add_name(grant, path);
	return peer_call(FS_LINK);
}

static void a_handle_gives_no_more_than_a_descriptor(void **state)
{
	assert_int_equal(peer_open(WORK, "settings", FS_OPEN_READ, 0), 0);
	assert_int_equal(peer.descriptor, -1);
	assert_int_equal(peer_io(peer.handle, (struct fs_io){FS_IO_WRITE, 0, 0, 3}, "new"), -EBADF);
	assert_true(peer_io(peer.handle, (struct fs_io){.kind = FS_IO_TRUNCATE}, NULL) < 0);
	assert_int_equal(link_handle(peer.handle, WORK, "linked"), -EPERM);
	struct fs_change change = new_mode(0777);
	buffer_add_u64(peer_begin(), peer.handle);
	buffer_add(&peer.request, &change, sizeof change);
	assert_int_equal(peer_call(FS_CHANGE), -EPERM);
	assert_text("work/settings", ORIGINAL);
	assert_int_equal(permissions_of("work/settings"), 0644);

	assert_int_equal(peer_open(WORK, "", FS_OPEN_WRITE | FS_OPEN_UNNAMED, 0644), 0);
	assert_int_equal(peer_io(peer.handle, (struct fs_io){FS_IO_WRITE, 0, 0, 3}, "new"), 3);
	assert_int_equal(link_handle(peer.handle, WORK, "above/kept/linked"), -EROFS);
	assert_int_equal(link_handle(peer.handle, WORK, "linked"), 0);
	assert_int_equal(link_handle(peer.handle, WORK, "again"), -EPERM);
	assert_text("work/linked", "new");
}

// Opening a FIFO for real would wait for its other end, or at least be seen there.
static void a_fifo_is_never_opened(void **state)
{
	assert_int_equal(mkfifo("work/fifo", 0666), 0);
	assert_int_equal(peer_open(WORK, "fifo", FS_OPEN_READ, 0), -ENXIO);
	assert_int_equal(peer_open(WORK, "fifo", FS_OPEN_WRITE, 0), -ENXIO);
	assert_int_equal(peer_open(WORK, "fifo", NEW_FILE, 0644), -EEXIST);
	assert_int_equal(peer_open(WORK, "fifo", FS_OPEN_FOLDER, 0), -ENXIO);
	assert_int_equal(peer_link(WORK, "fifo", WORK, "second"), -EPERM);
	peer_begin_on(WORK, "fifo");
	assert_int_equal(peer_call(FS_STAT), 0);
}

static void all_grants_at_once_show_what_each_does_alone(void **state)
{
	struct fs_root roots[GRANT_COUNT];
	peer_begin();
	assert_int_equal(peer_call(FS_STAT_ROOTS), 0);
	cursor_copy(&peer.reply, roots, sizeof roots);
	assert_true(cursor_finished(&peer.reply));
	for (uint32_t grant = 0; grant < GRANT_COUNT; grant++) {
		peer_begin_on(grant, "");
		assert_int_equal(peer_call(FS_STAT), roots[grant].code);
		assert_memory_equal(peer.reply.at, &roots[grant].attributes, sizeof roots[grant].attributes);
	}
}

static void no_special_file_is_made(void **state)
{
	assert_int_equal(peer_rename(WORK, "file", "moved", RENAME_WHITEOUT), -EINVAL);
	assert_text("work/file", ORIGINAL);
	assert_int_equal(peer_open(WORK, "new", NEW_FILE, S_IFCHR | 0644), 0);
	struct stat status;
	assert_int_equal(lstat("work/new", &status), 0);
	assert_true(S_ISREG(status.st_mode));
}

static void no_set_id_bit_reaches_the_host(void **state)
{
	assert_int_equal(peer_open(WORK, "new", NEW_FILE, 06755), 0);
	assert_int_equal(permissions_of("work/new"), 0755);
	assert_int_equal(peer_change(WORK, "new", new_mode(06711)), 0);
	assert_int_equal(permissions_of("work/new"), 0711);
	assert_int_equal(peer_make_folder(WORK, "folder", 07755), 0);
	assert_int_equal(peer_change(WORK, "folder", new_mode(07777)), 0);
	assert_int_equal(permissions_of("work/folder"), 01777);
}

static void a_set_id_program_is_disarmed_before_it_can_be_written(void **state)
{
	assert_int_equal(chmod("work/file", 04755), 0);
	assert_int_equal(peer_open(WORK, "file", FS_OPEN_READ, 0), 0);
	assert_int_equal(permissions_of("work/file"), 04755);
	assert_int_equal(peer_open(WORK, "file", FS_OPEN_READ | FS_OPEN_WRITE, 0), 0);
	assert_int_equal(permissions_of("work/file"), 0755);
}

static void only_user_attributes_reach_the_host(void **state)
{
	static const char *const keys[] = {"security.capability", "security.mark", "trusted.mark",
					   "system.posix_acl_access"};
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		assert_int_equal(peer_set_xattr(WORK, "file", keys[i]), -EOPNOTSUPP);
		assert_true(getxattr("work/file", keys[i], NULL, 0) < 0);
	}
	if (setxattr("work/settings", "user.probe", "", 0, 0) != 0)
		skip();
	assert_int_equal(peer_set_xattr(WORK, "file", "user.mark"), 0);
	assert_int_equal(getxattr("work/file", "user.mark", NULL, 0), strlen("value"));
}

static int serve_directly(struct fs_gofer *gofer, int operation)
{
	struct wire_request request = {.operation = operation,
				       .body = cursor_over(peer.request.data, peer.request.length),
				       .descriptor = -1};
	int result = fs_gofer_serve(gofer, &request);
	buffer_free(&request.reply);
	host_close(&request.descriptor);
	return result;
}

static void the_hosts_proc_is_out_of_reach(void **state)
{
	char root[] = "/";
	struct file_policy policy = {.grants = &(struct grant){root, GRANT_READ, true, GRANT_PLAIN},
				     .count = 1};
	struct fs_gofer gofer;
	assert_int_equal(fs_gofer_open(&gofer, &policy, WIRE_SOCKET, 0), 0);
	char path[64];
	snprintf(path, sizeof path, "proc/%d/environ", getpid());
	peer_begin_on(0, path);
	assert_int_equal(serve_directly(&gofer, FS_STAT), -EACCES);
	peer_begin_on(0, peer.gofer.policy->grants[LONE].path + 1);
	assert_int_equal(serve_directly(&gofer, FS_STAT), 0);
	fs_gofer_close(&gofer);
}

static int measure(pid_t pid)
{
	buffer_add_u32(peer_begin(), (uint32_t)pid);
	buffer_add_u8(&peer.request, true);
	return peer_call(FS_MEASURE);
}

static void only_the_sandboxs_processes_are_measured(void **state)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	char byte = 0;
	pid_t child = fork();
	if (child == 0) {
		close(ends[0]);
		_exit(setsid() < 0 || write(ends[1], &byte, 1) != 1 || read(ends[1], &byte, 1) != 0);
	}
	close(ends[1]);
	assert_int_equal(read(ends[0], &byte, 1), 1);
	peer.gofer.sentry_group = child;

	assert_int_equal(measure(getpid()), -ESRCH);
	assert_int_equal(measure(0), -ESRCH);
	assert_int_equal(measure(child), 0);
	struct usage usage;
	cursor_copy(&peer.reply, &usage, sizeof usage);
	assert_true(usage.user + usage.system > 0 && usage.minor_faults > 0);
	assert_true(usage.resident_bytes > 0 && usage.peak_resident_bytes >= usage.resident_bytes);
	close(ends[0]);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

// Gives the wait status of a process that tries something under the gofer's lockdown.
static int try_confined(long (*attempt)(void))
{
	pid_t child = fork();
	if (child == 0) {
		signal(SIGSYS, SIG_DFL);
		syscall(SYS_exit_group, fs_gofer_confine(&peer.gofer) < 0 ? 2 : attempt() < 0);
	}
	int status = 0;
	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

static long read_granted_file(void)
{
	return open("read/file", O_RDONLY);
}

static long read_canary(void)
{
	return open("outside/canary", O_RDONLY);
}

static long empty_read_only_file(void)
{
	return open("read/file", O_WRONLY | O_TRUNC);
}

static long make_fifo(void)
{
	return mkfifo("work/fifo", 0666);
}

static long make_set_id_program(void)
{
	return fchmodat(AT_FDCWD, "work/file", 04755, 0);
}

static void the_lockdown_stands_behind_the_checks(void **state)
{
	assert_int_equal(try_confined(read_granted_file), 0);
	assert_true(WIFSIGNALED(try_confined(make_fifo)));
	assert_true(WIFSIGNALED(try_confined(make_set_id_program)));
	assert_missing("work/fifo");
	assert_int_equal(permissions_of("work/file"), 0644);
	if (landlock_version() < LANDLOCK_VERSION_WITH_RENAME)
		skip();
	assert_int_equal(WEXITSTATUS(try_confined(read_canary)), 1);
	assert_int_equal(WEXITSTATUS(try_confined(empty_read_only_file)), 1);
	assert_text("read/file", ORIGINAL);
}

// Asks for files that each have the size of their place in the batch; every third is missing.
static void fetch_numbered_files(int spare_cpu)
{
	static struct wire_frame frame;
	SCOPED_WIRE_BUNDLE struct wire_bundle bundle = {0};
	buffer_add_u32(peer_begin(), (uint32_t)spare_cpu);
	for (char name[2] = "A"; name[0] < 'A' + FS_MAX_AHEAD; name[0]++) {
		buffer_add_u8(&peer.request, FS_AHEAD_FILE);
		peer_add_name(READ, name);
	}
	assert_int_equal(wire_send(peer.fd, FS_AHEAD, &peer.request, -1), 0);
	assert_int_equal(wire_receive_bundle(peer.fd, &frame, &bundle), 0);
	struct cursor reply = wire_body(&frame);
	size_t taken = 0;
	for (int i = 0; i < FS_MAX_AHEAD; i++) {
		assert_int_equal(cursor_u8(&reply), i % 3 != 0);
		if (i % 3 == 0)
			continue;
		struct fs_attributes attributes;
		cursor_copy(&reply, &attributes, sizeof attributes);
		assert_int_equal(attributes.size, i);
		assert_int_equal(lseek(bundle.fds[taken++], 0, SEEK_END), i);
	}
	assert_true(cursor_finished(&reply));
	assert_int_equal(taken, bundle.count);
}

static void a_batch_keeps_its_order_whichever_cpu_shares_in_it(void **state)
{
	char path[] = "read/A";
	for (int i = 0; i < FS_MAX_AHEAD; i++, path[5]++) {
		SCOPED_FD int fd = i % 3 ? open(path, O_WRONLY | O_CREAT, 0644) : -1;
		assert_true(i % 3 == 0 || ftruncate(fd, i) == 0);
	}
	peer_serve();
	const int cpus[] = {-1, 0, 0, 1, 1, INT32_MAX, INT32_MIN};
	for (size_t round = 0; round < 200; round++)
		fetch_numbered_files(cpus[round % ARRAY_SIZE(cpus)]);
}

#define ON_SOCKET(test) cmocka_unit_test_setup_teardown(test, peer_start_on_socket, peer_stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_SOCKET(a_write_grant_takes_every_change),
		ON_SOCKET(a_read_grant_takes_none),
		ON_SOCKET(no_spelling_leaves_a_grant),
		ON_SOCKET(the_host_follows_no_symlink),
		ON_SOCKET(the_deepest_grant_decides),
		ON_SOCKET(a_grant_cannot_be_moved_from_under_its_rule),
		ON_SOCKET(a_read_grant_holds_under_another_name),
		ON_SOCKET(links_stay_inside_one_grant),
		ON_SOCKET(a_granted_file_opens_nothing_beside_it),
		ON_SOCKET(no_folder_descriptor_is_handed_over),
		ON_SOCKET(a_descriptor_has_only_the_access_asked_for),
		cmocka_unit_test_setup_teardown(a_handle_gives_no_more_than_a_descriptor,
						peer_start_on_stream, peer_stop),
		ON_SOCKET(a_fifo_is_never_opened),
		ON_SOCKET(all_grants_at_once_show_what_each_does_alone),
		ON_SOCKET(no_special_file_is_made),
		ON_SOCKET(no_set_id_bit_reaches_the_host),
		ON_SOCKET(a_set_id_program_is_disarmed_before_it_can_be_written),
		ON_SOCKET(only_user_attributes_reach_the_host),
		ON_SOCKET(the_hosts_proc_is_out_of_reach),
		ON_SOCKET(only_the_sandboxs_processes_are_measured),
		ON_SOCKET(the_lockdown_stands_behind_the_checks),
		// Last, for it leaves a thread, and those before it fork.
		ON_SOCKET(a_batch_keeps_its_order_whichever_cpu_shares_in_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
