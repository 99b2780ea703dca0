// JSON as people write it, with comments and trailing commas. Jansson parses it; since that keeps no
// positions, a walk over the values also walks the text, so that every value knows its line.
#pragma once

#include <jansson.h>

#include "base/failure.h"

#define DOCUMENT_MAX_DEPTH 16

struct node {
	json_t *value;
	const char *key; // in its object; else NULL
	unsigned line;
	// Where the walk stands.
	const char *text;
	void *member;
	size_t index;
};

// Blanks the comments in `text`, which must outlive the nodes. Release root->value with json_decref. After a
// failure, root->line says where it is.
MUST_CHECK int document_parse(char *text, struct node *root, struct failure *failure);

// Steps through the members of an object or the items of a list. `child` starts zeroed.
bool node_next_child(const struct node *parent, struct node *child);
