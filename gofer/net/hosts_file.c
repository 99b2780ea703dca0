#include "gofer/net/hosts_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/list.h"

#define BLANKS " \t\r\n"

struct hosts_entry {
	struct list_node link;
	struct hostname name;
	struct ip_address address;
};

static struct list entries;

static int load_line(char *line, const struct network_policy *policy)
{
	*strchrnul(line, '#') = '\0';
	char *rest;
	struct hosts_entry entry = {0};
	const char *word = strtok_r(line, BLANKS, &rest);
	if (!word || !address_parse(word, strlen(word), &entry.address))
		return 0;
	while ((word = strtok_r(NULL, BLANKS, &rest))) {
		if (!hostname_parse(word, strlen(word), &entry.name) ||
		    !(network_rule_for_lookup(policy, &entry.name) ||
		      hostname_equal(&entry.name, &policy->proxy.server.name)))
			continue;
		struct hosts_entry *kept = mem_copy(&entry, sizeof entry);
		if (!kept)
			return -ENOMEM;
		list_append(&entries, &kept->link);
	}
	return 0;
}

int hosts_file_load(const char *path, const struct network_policy *policy)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return 0;
	char *line = NULL;
	size_t capacity = 0;
	int error = 0;
	while (!error && getline(&line, &capacity, file) >= 0)
		error = load_line(line, policy);
	free(line);
	fclose(file);
	return error;
}

void hosts_file_find(const struct hostname *name, struct address_list *out)
{
	list_for_each(entry, &entries, struct hosts_entry, link) {
		if (hostname_equal(&entry->name, name))
			address_list_add(out, &entry->address);
	}
}
