#include "sentry/fs/gofer/ahead.h"

#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/gofer/lookup.h"
#include "sentry/fs/gofer/operations.h"

// Visits that lie further apart are no scan.
#define SCAN_GAP (20 * MILLISECOND)
#define ATTRIBUTES_WANTED_FOR SECOND

enum {
	STREAK_TO_START = 3,
	MOST_AT_ONCE = 32,    // more would take so long that the stub goes to sleep
	SKIPPED_SIBLINGS = 3, // a scan may pass over this many of a kind
	MAX_STEPS = 256,      // through the name cache, for one search
	KEPT_LISTINGS = 8 * FS_MAX_AHEAD,
	KEPT_BYTES = MIB,
	SUFFIXES = 64,
	TRIAL_FETCHES = 8, // of a suffix, before any has been used
};

// There is one for files and one for folders.
struct scan {
	unsigned streak;        // of visits in order
	unsigned fetched, used; // lately
};

// A scan often reads only the files whose names end alike.
struct suffix {
	unsigned fetched, visited; // lately
};

struct kept_listing {
	uint64_t ticket;
	nanos asked_at;
	nanos awaited_until; // 0 once it has been given
	bool is_spent;
	struct buffer entries;
};

_Static_assert(KEPT_BYTES >= WIRE_MAX_BODY, "any listing fits");

static struct scan scans[2];
static struct suffix suffixes[SUFFIXES];
static struct kept_listing listings[KEPT_LISTINGS];
static uint64_t last_ticket;
static size_t kept_bytes;
static nanos attributes_wanted_until;

// NULL unless it is a folder or a regular file of the host.
static struct gofer_node *scannable(const struct dentry *dentry)
{
	const struct inode *inode = dentry->inode;
	bool suits = inode && inode->ops == &gofer_inode_ops && !dentry->covered_by &&
		     (inode_is_folder(inode) || inode_is_regular(inode));
	return suits && !node_of(inode)->watch_count ? node_of(inode) : NULL;
}

static struct scan *scan_of(const struct gofer_node *node)
{
	return &scans[inode_is_folder(&node->inode)];
}

static struct suffix *suffix_of(struct name name)
{
	const char *dot = memrchr(name.text, '.', name.length);
	return &suffixes[dot ? hash_bytes(dot, (size_t)(name.text + name.length - dot), 0) % SUFFIXES : 0];
}

bool ahead_passes_over(struct name name)
{
	const struct suffix *suffix = suffix_of(name);
	return suffix->fetched >= 2 * suffix->visited + TRIAL_FETCHES;
}

static bool is_passed_over(const struct dentry *dentry)
{
	return !inode_is_folder(dentry->inode) && ahead_passes_over(dentry->name);
}

static void count_suffix(const struct dentry *dentry, unsigned fetched, unsigned visited)
{
	if (inode_is_folder(dentry->inode))
		return;
	struct suffix *suffix = suffix_of(dentry->name);
	suffix->fetched += fetched;
	suffix->visited += visited;
	if (suffix->fetched + suffix->visited > 8 * FS_MAX_AHEAD)
		*suffix = (struct suffix){suffix->fetched / 2, suffix->visited / 2};
}

// However old it is.
static struct kept_listing *place_of(const struct gofer_node *node)
{
	struct kept_listing *kept = &listings[node->listing_ticket % KEPT_LISTINGS];
	return node->listing_ticket && kept->ticket == node->listing_ticket ? kept : NULL;
}

static struct kept_listing *listing_of(const struct gofer_node *node)
{
	struct kept_listing *kept = place_of(node);
	bool holds = kept && !kept->is_spent && !node->watch_count && kept->asked_at > node->outdated_at &&
		     clock_now() - kept->asked_at < node_lifetime(node) / 2;
	return holds ? kept : NULL;
}

static bool is_at_hand(const struct gofer_node *node)
{
	if (inode_is_folder(&node->inode))
		return listing_of(node);
	return !list_is_empty(&node->host_files) && node_is_fresh(node);
}

// A folder's children lie in the name cache in the order of its listing.
static bool follows_in_order(const struct dentry *dentry, nanos now)
{
	const struct scan *scan = scan_of(node_of(dentry->inode));
	unsigned skipped = 0, steps = 0;
	for (const struct list_node *at = dentry->sibling.previous; at; at = at->previous) {
		const struct dentry *sibling = container_of(at, struct dentry, sibling);
		const struct gofer_node *node = scannable(sibling);
		if (++steps > MAX_STEPS)
			return false;
		if (!node)
			continue;
		if (node->visited_at > node_of(dentry->parent->inode)->visited_at)
			return true;
		if (scan_of(node) == scan && !is_passed_over(sibling) && ++skipped > SKIPPED_SIBLINGS)
			return false;
	}
	return now - node_of(dentry->parent->inode)->visited_at < SCAN_GAP;
}

// The next name in a depth-first walk, which enters only the folders whose listings are at hand.
static struct dentry *successor(const struct dentry *dentry)
{
	const struct gofer_node *node = scannable(dentry);
	if (node && listing_of(node) && !list_is_empty(&dentry->children))
		return list_first(&dentry->children, struct dentry, sibling);
	for (; dentry->parent && node_of(dentry->parent->inode)->visited_at; dentry = dentry->parent) {
		if (dentry->sibling.next)
			return list_next(dentry, struct dentry, sibling);
	}
	return NULL;
}

static bool is_wanted(const struct gofer_node *node)
{
	bool is_file = !inode_is_folder(&node->inode);
	return scan_of(node)->streak >= STREAK_TO_START && !(is_file && gofer_is_on_stream());
}

static size_t choose(struct dentry *first, struct dentry *chosen[FS_MAX_AHEAD])
{
	size_t count = 0, most = min_size(2 * (size_t)scan_of(node_of(first->inode))->streak, MOST_AT_ONCE);
	struct dentry *dentry = first;
	for (unsigned steps = 0; dentry && count < most && steps < MAX_STEPS; steps++) {
		const struct gofer_node *node = scannable(dentry);
		if (node && is_wanted(node) && !is_at_hand(node) &&
		    (dentry == first || !is_passed_over(dentry)))
			chosen[count++] = dentry_get(dentry);
		dentry = successor(dentry);
	}
	return count;
}

static struct kept_listing *empty(struct kept_listing *kept)
{
	kept_bytes -= kept->entries.length;
	buffer_free(&kept->entries);
	*kept = (struct kept_listing){0};
	return kept;
}

// Empties the next place. A walk comes back for the folders above long after they were fetched, so those that
// are still awaited go last.
static struct kept_listing *vacate(nanos now)
{
	struct kept_listing *kept = &listings[++last_ticket % KEPT_LISTINGS];
	for (unsigned passed = 0; passed < KEPT_LISTINGS && kept->awaited_until > now; passed++)
		kept = &listings[++last_ticket % KEPT_LISTINGS];
	return empty(kept);
}

void ahead_keep_listing(struct gofer_node *folder, const void *entries, size_t size, nanos asked_at)
{
	struct kept_listing *kept = place_of(folder);
	if (kept)
		empty(kept);
	kept = vacate(asked_at);
	for (unsigned tries = 0; kept_bytes + size > KEPT_BYTES; tries++)
		kept = vacate(tries < KEPT_LISTINGS ? asked_at : NEVER);
	buffer_add(&kept->entries, entries, size);
	kept_bytes += kept->entries.length;
	kept->ticket = kept->entries.failed ? 0 : last_ticket;
	kept->asked_at = asked_at;
	folder->listing_ticket = last_ticket;
}

static void keep_listing(struct gofer_call *call, struct dentry *folder)
{
	const uint8_t *start = call->wire.reply.at;
	lookup_take_entries(&call->wire.reply, &(struct entry_sink){folder, .asked_at = call->asked_at});
	if (!folder || call->wire.reply.failed)
		return;
	ahead_keep_listing(node_of(folder->inode), start, (size_t)(call->wire.reply.at - start),
			   call->asked_at);
	listings[last_ticket % KEPT_LISTINGS].awaited_until =
		call->asked_at + node_lifetime(node_of(folder->inode)) / 2;
	// So that the walk climbs back out of it.
	node_of(folder->inode)->visited_at = max_i64(node_of(folder->inode)->visited_at, 1);
}

// `fd` is the next descriptor of the reply, and is taken if this is a file.
static void take_item(struct gofer_call *call, struct dentry *dentry, int **fd, const int *fds_end)
{
	struct fs_attributes host;
	gofer_call_read_attributes(call, &host);
	struct gofer_node *node = node_of(dentry->inode);
	bool is_same = !call->wire.reply.failed && lookup_confirm(dentry, &host, call->asked_at);
	if (inode_is_folder(dentry->inode)) {
		keep_listing(call, is_same ? dentry : NULL);
	} else if (*fd < fds_end) {
		if (is_same && node->inode.attributes.links)
			host_file_keep(node, *fd, &host);
		++*fd;
	}
	node->is_ahead = true;
	scan_of(node)->fetched++;
	count_suffix(dentry, 1, 0);
}

static void fetch(struct dentry *first)
{
	SCOPED_WIRE_BUNDLE struct wire_bundle bundle = {0};
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_AHEAD, grant_of(first->inode));
	call.wire.bundle = &bundle;
	struct dentry *chosen[FS_MAX_AHEAD];
	size_t count = dentry_is_removed(first) ? 0 : choose(first, chosen);
	uint8_t folder_kind = clock_now() < attributes_wanted_until ? FS_AHEAD_FOLDER : FS_AHEAD_BRIEF_FOLDER;
	buffer_add_u32(&call.wire.request, (uint32_t)fiber_spare_cpu());
	for (size_t i = 0; i < count; i++) {
		buffer_add_u8(&call.wire.request,
			      inode_is_folder(chosen[i]->inode) ? folder_kind : FS_AHEAD_FILE);
		gofer_call_add_name(&call, chosen[i], NO_LEAF);
	}
	bool answered = gofer_call_run(&call) >= 0;
	int *fd = bundle.fds;
	for (size_t i = 0; i < count; i++) {
		if (answered && cursor_u8(&call.wire.reply))
			take_item(&call, chosen[i], &fd, bundle.fds + bundle.count);
		else if (i == 0)
			scan_of(node_of(first->inode))->streak = 0;
		dentry_put(chosen[i]);
	}
}

// A scan whose guesses are mostly wrong starts afresh.
static void judge_guesses(struct scan *scan)
{
	if (scan->fetched < 4 * FS_MAX_AHEAD)
		return;
	if (scan->used < scan->fetched / 2)
		scan->streak = 0;
	scan->fetched = scan->used = 0;
}

void ahead_visit(struct dentry *dentry)
{
	struct gofer_node *node = scannable(dentry);
	nanos now = clock_now();
	if (!node || !dentry->parent || dentry_is_removed(dentry)) {
		node_of(dentry->inode)->visited_at = now;
		return;
	}
	struct scan *scan = scan_of(node);
	bool was_ahead = node->is_ahead;
	node->is_ahead = false;
	scan->used += was_ahead;
	count_suffix(dentry, 0, 1);
	if (!is_at_hand(node)) {
		bool in_order = node_of(dentry->parent->inode)->visited_at && follows_in_order(dentry, now);
		scan->streak =
			in_order ? (unsigned)min_size(scan->streak + 1, FS_MAX_AHEAD) : scan->streak / 2;
		judge_guesses(scan);
		if (in_order && is_wanted(node))
			fetch(dentry);
	}
	node->visited_at = now;
}

void ahead_want_attributes(void)
{
	attributes_wanted_until = deadline_after(ATTRIBUTES_WANTED_FOR);
}

struct cursor ahead_take_listing(struct gofer_node *folder)
{
	struct kept_listing *kept = listing_of(folder);
	if (kept)
		kept->awaited_until = 0;
	// Elsewhere, a program that lists a folder again may be waiting for a change.
	if (node_lifetime(folder) != SYSTEM_LIFETIME && place_of(folder))
		place_of(folder)->is_spent = true;
	return kept ? cursor_over(kept->entries.data, kept->entries.length) : (struct cursor){.failed = true};
}
