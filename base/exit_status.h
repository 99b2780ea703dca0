// The one exit status that is sentryrun's own, whichever of its processes gives it.
#pragma once

// It failed or refused, and has said why on stderr.
#define EXIT_REFUSED 125
