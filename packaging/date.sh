#!/bin/sh
# Prints the time of this source, in seconds, so that two builds of it give the same pages and package.
echo "${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y README.md)}"
