// /proc/cpuinfo, from the cpuid instruction, which tells the workload the same directly.
#include <cpuid.h>
#include <string.h>

#include "sentry/fs/proc/tables.h"
#include "sentry/task/machine.h"

#define EXTENDED 0x80000000U

enum {
	EAX,
	EBX,
	ECX,
	EDX
};

struct leaf {
	uint32_t word[4];
};

// The names of one word's bits, from the lowest; "-" for a bit that is not shown.
static const struct {
	uint32_t leaf, subleaf, word;
	const char *names;
} features[] = {
	{1, 0, EDX,
	 "fpu vme de pse tsc msr pae mce cx8 apic - sep mtrr pge mca cmov pat pse36 - clflush - - - mmx fxsr "
	 "sse "
	 "sse2 ss ht"},
	{EXTENDED + 1, 0, EDX,
	 "- - - - - - - - - - - syscall - - - - - - - - nx - mmxext - - fxsr_opt pdpe1gb rdtscp - lm"},
	{EXTENDED + 7, 0, EDX, "- - - - - - - - constant_tsc"},
	{EXTENDED + 7, 0, EDX, "- - - - - - - - nonstop_tsc"},
	{1, 0, ECX,
	 "pni pclmulqdq - - - - - - - ssse3 - - fma cx16 - - - pcid - sse4_1 sse4_2 x2apic movbe popcnt - "
	 "aes xsave - "
	 "avx f16c rdrand hypervisor"},
	{EXTENDED + 1, 0, ECX,
	 "lahf_lm - - - - abm sse4a misalignsse 3dnowprefetch - - xop - - - - fma4 - - - - tbm"},
	{7, 0, EBX,
	 "fsgsbase - - bmi1 hle avx2 - - bmi2 erms - rtm - - - - avx512f avx512dq rdseed adx - avx512ifma - "
	 "clflushopt clwb - - - avx512cd sha_ni avx512bw avx512vl"},
	{13, 1, EAX, "xsaveopt xsavec xgetbv1 xsaves"},
	{7, 1, EAX, "- - - - avx_vnni avx512_bf16"},
	{7, 0, ECX,
	 "- avx512vbmi umip - - waitpkg avx512_vbmi2 - gfni vaes vpclmulqdq avx512_vnni avx512_bitalg - "
	 "avx512_vpopcntdq - - - - - - - rdpid - - cldemote - movdiri movdir64b"},
	{7, 0, EDX, "- - - - fsrm - - - avx512_vp2intersect - - - - - serialize - - - - - - - - avx512_fp16"},
};

// Zeros for a leaf that the processor lacks.
static struct leaf ask(uint32_t number, uint32_t subleaf)
{
	struct leaf leaf = {0};
	__get_cpuid_count(number, subleaf, &leaf.word[EAX], &leaf.word[EBX], &leaf.word[ECX],
			  &leaf.word[EDX]);
	return leaf;
}

static void add_flags(struct buffer *out)
{
	buffer_add_text(out, "flags\t\t:");
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		uint32_t bits = ask(features[i].leaf, features[i].subleaf).word[features[i].word];
		for (const char *name = features[i].names; *name; bits >>= 1) {
			int length = (int)strcspn(name, " ");
			if (bits & 1 && *name != '-')
				buffer_printf(out, " %.*s", length, name);
			name += length + (name[length] == ' ');
		}
	}
	buffer_add_text(out, "\n");
}

// Few processors state their frequency, so it is that of the time-stamp counter, over a moment.
static unsigned megahertz(void)
{
	static unsigned measured;
	if (measured)
		return measured;
	nanos start = clock_now(), elapsed;
	uint64_t first_count = __builtin_ia32_rdtsc();
	do
		elapsed = clock_now() - start;
	while (elapsed < 200 * MICROSECOND);
	measured = (__builtin_ia32_rdtsc() - first_count) * MICROSECOND / elapsed;
	return measured;
}

static void add_model(struct buffer *out)
{
	struct leaf vendor = ask(0, 0);
	buffer_printf(out, "vendor_id\t: %.4s%.4s%.4s\n", (const char *)&vendor.word[EBX],
		      (const char *)&vendor.word[EDX], (const char *)&vendor.word[ECX]);

	uint32_t signature = ask(1, 0).word[EAX];
	uint32_t family = signature >> 8 & 0xf, model = signature >> 4 & 0xf;
	if (family == 0xf)
		family += signature >> 20 & 0xff;
	if (family >= 6)
		model |= signature >> 12 & 0xf0;
	const struct leaf parts[4] = {ask(EXTENDED + 2, 0), ask(EXTENDED + 3, 0), ask(EXTENDED + 4, 0)};
	const char *name = (const char *)parts + strspn((const char *)parts, " ");
	int length = (int)strlen(name);
	while (length && name[length - 1] == ' ')
		length--;
	buffer_printf(out, "cpu family\t: %u\nmodel\t\t: %u\nmodel name\t: %.*s\nstepping\t: %u\n", family,
		      model, length, name, signature & 0xf);
	buffer_printf(out, "cpu MHz\t\t: %u.000\ncache size\t: %u KB\n", megahertz(),
		      ask(EXTENDED + 6, 0).word[ECX] >> 16);
}

static void add_abilities(struct buffer *out)
{
	unsigned line = (ask(1, 0).word[EBX] >> 8 & 0xff) * 8, widths = ask(EXTENDED + 8, 0).word[EAX];
	buffer_printf(out, "fpu\t\t: yes\nfpu_exception\t: yes\ncpuid level\t: %u\nwp\t\t: yes\n",
		      ask(0, 0).word[EAX]);
	add_flags(out);
	buffer_printf(out, "bugs\t\t:\nbogomips\t: %u.00\nclflush size\t: %u\ncache_alignment\t: %u\n",
		      2 * megahertz(), line, line);
	buffer_printf(out, "address sizes\t: %u bits physical, %u bits virtual\npower management:\n",
		      widths & 0xff, widths >> 8 & 0xff);
}

int proc_show_cpuinfo(const struct query *query, struct buffer *out)
{
	// In a virtual machine each cpuid is a trap, so it is asked once.
	static struct buffer model, abilities;
	if (!model.length || model.failed || abilities.failed) {
		buffer_reset(&model);
		buffer_reset(&abilities);
		add_model(&model);
		add_abilities(&abilities);
	}
	out->failed |= model.failed || abilities.failed;
	unsigned count = machine()->cpu_count;
	for (unsigned cpu = 0; cpu < count; cpu++)
		buffer_printf(out,
			      "processor\t: %u\n%sphysical id\t: 0\nsiblings\t: %u\ncore id\t\t: %u\ncpu "
			      "cores\t: %u\n"
			      "apicid\t\t: %u\ninitial apicid\t: %u\n%s\n",
			      cpu, buffer_text(&model), count, cpu, count, cpu, cpu, buffer_text(&abilities));
	return 0;
}
