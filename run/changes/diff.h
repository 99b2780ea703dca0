// Shows a set of changes on stdout, the protected ones first.
#pragma once

#include "run/changes/change_set.h"

enum diff_form {
	DIFF_PATCH, // for `git apply`; what a patch cannot hold is told in lines that start with #
	DIFF_STAT,
	DIFF_JSON,
};

struct diff_options {
	enum diff_form form;
	bool is_terminal; // so the files' content is escaped, as their names always are
	bool has_colour;
};

// 0 or a negative errno.
MUST_CHECK int diff_print(struct change_set *set, const struct diff_options *options);
