// The files of certificates that the net gofer makes for a workload, if the policy has network.trust or an
// inspected host. "Added" are those of network.trust and the run's own authority.
#pragma once

enum trust_file {
	TRUST_BUNDLE,   // the host's and the added ones, as PEM
	TRUST_ADDED,    // the added ones alone, as PEM
	TRUST_JAVA,     // all, as a Java key store
	TRUST_CHROMIUM, // the added ones, as a policy for Chromium
	TRUST_FILE_COUNT,
};

// The one that Java's own store has. It protects nothing.
#define JAVA_STORE_PASSWORD "changeit"
