// Whose a host file seems to be, and on which device. No change of owner and no set-id bit reaches the host,
// so those are kept here, for a bounded number of files, until the run ends.
#pragma once

#include "sentry/fs/gofer/gofer.h"

void identity_start(struct gofer_identity identity);

// The st_dev for a host device. It is the same in every grant, and clashes with none of the Sentry's own.
dev_t identity_device(uint64_t host_device);

// Turns the host's owner and mode into those seen inside.
void identity_apply(struct attributes *attributes);
// Makes the file seem to have this owner and the set-id bits of `mode`, from now on. -ENOSPC past the bound.
MUST_CHECK int identity_keep(struct attributes *attributes, uid_t uid, gid_t gid, mode_t mode);
// The file is gone.
void identity_forget(const struct attributes *attributes);
