#include "host/cli/report/html.h"

#include "host/cli/report/causes.h"

#define NAMES_SHOWN 24

static const char *const style[] = {
	":root { color-scheme: light dark; --ink: #1c2128; --dim: #59636e; --line: #d5dae0;",
	"  --page: #fff; --panel: #f5f7f9; --good: #16702f; --bad: #c3202c; --warn: #8a5c00;",
	"  --bad-ground: #fde9ea }",
	"@media screen and (prefers-color-scheme: dark) { :root { --ink: #e4e9ee; --dim: #98a2ad;",
	"  --line: #363d46; --page: #11151a; --panel: #1a2027; --good: #56c271; --bad: #ff7f84;",
	"  --warn: #dfad3f; --bad-ground: #3c1c20 } }",
	"body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);",
	"  max-width: 68rem; margin: 0 auto; padding: 1.2rem; overflow-wrap: anywhere }",
	"h1 { font-size: 1.7rem; line-height: 1.2; margin: 0 0 .4rem }",
	"h2 { font-size: 1.15rem; margin: 1.6rem 0 .5rem; break-after: avoid }",
	"h3 { font-size: 1rem; margin: 0; break-after: avoid }",
	"p, ul { margin: .25rem 0 } small, dt, .dim { color: var(--dim) }",
	"summary { cursor: pointer } summary > h2 { display: inline }",
	"body > details { margin-top: 1.6rem }",
	"code, pre { font: .82rem/1.5 ui-monospace, monospace }",
	"pre { margin: 0; white-space: pre-wrap } mark { background: var(--bad-ground); color: inherit }",
	"dl { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); gap: 0 .6rem;",
	"  margin: .3rem 0; font-size: .85rem } dd { margin: 0 }",
	"section { background: var(--panel); border: 1px solid var(--line); border-radius: 6px;",
	"  padding: .7rem .9rem; margin: .6rem 0 }",
	".item { border-top: 1px solid var(--line); padding: .3rem 0; break-inside: avoid }",
	".plain { padding-left: 1.05em }",
	".item code { font-weight: 700; margin-right: .4rem }",
	".versus { display: grid; grid-template-columns: repeat(auto-fit, minmax(14rem, 1fr));",
	"  gap: .4rem; margin: .4rem 0 }",
	".versus div, .block { background: var(--page); border: 1px solid var(--line);",
	"  border-radius: 4px; padding: .3rem .6rem }",
	".versus div + div { background: var(--bad-ground) }",
	"table { border-collapse: collapse; width: 100%; margin-bottom: .6rem }",
	"tr { border-bottom: 1px solid var(--line); break-inside: avoid }",
	"th, td { padding: .3rem .4rem; text-align: center; vertical-align: top; white-space: nowrap }",
	"th { font-size: .85rem; vertical-align: bottom }",
	"tr > :first-child { text-align: left; white-space: normal; width: 100% }",
	"td.fail { background: var(--bad-ground) } td small { display: block }",
	".pass, .PASS { color: var(--good) } .skip, .none { color: var(--dim) }",
	".fail, .FAIL { color: var(--bad); font-weight: 700 }",
	".known, .inconclusive, .partial, .unfinished, .SKIP, .ERROR, .INCOMPLETE { color: var(--warn) }",
	"@media (max-width: 640px) { body { padding: .7rem } h1 { font-size: 1.4rem }",
	"  section { padding: .5rem } th, td { padding: .3rem .15rem; font-size: .85rem }",
	"  th + th span { writing-mode: vertical-rl; rotate: 180deg } td dl { display: block } }",
	"@media print { body { font-size: 10pt; padding: 0; max-width: none }",
	"  * { print-color-adjust: exact } summary { list-style: none }",
	"  body > details:not([open]) { display: none } }",
};

void html_open(FILE *out, enum outcome tone, const char *answer)
{
	markup_printf(out,
		      "<!doctype html>\n<html lang=en><meta charset=utf-8>"
		      "<meta name=viewport content=\"width=device-width\">"
		      "<title>pmucheck: %s</title>\n<style>\n",
		      answer);
	for (size_t i = 0; i < COUNT(style); i++)
		fprintf(out, "%s\n", style[i]);
	markup_printf(out, "</style>\n<body><h1 class=%s>%s</h1>\n", outcome_name(tone), answer);
}

void html_close(FILE *out)
{
	fputs("</body></html>\n", out);
}

void html_simulated(FILE *out, struct log *const *logs, size_t count)
{
	size_t simulated = 0;

	for (size_t l = 0; l < count; l++)
		simulated += log_fact(logs[l], "simulated") != NULL;
	if (simulated == count)
		fputs("<p class=dim>Simulated, not real hardware.</p>\n", out);
	else if (simulated)
		fprintf(out,
			"<p class=dim>%zu of the %zu logs are simulated, not real hardware.</p>\n",
			simulated, count);
}

static bool has_key(const struct point *point, size_t i, const char *key)
{
	return i < point->detail_count && !strcmp(point->details[i].key, key);
}

/* Prints the run of details from `i` on that have this key, and returns where it ends. */
static size_t print_block(FILE *out, const struct point *point, size_t i, const char *key)
{
	markup_printf(out, "<small>%s</small><pre>", key);
	for (; has_key(point, i, key); i++) {
		const char *line = point->details[i].value;

		markup_printf(out, *line == '>' ? "<mark>%s</mark>\n" : "%s\n", line);
	}
	fputs("</pre></div>", out);
	return i;
}

void html_details(FILE *out, const struct point *point)
{
	const char *headline = point_detail(point, "what");
	bool in_list = false;

	for (size_t i = 0; i < point->detail_count;) {
		const struct remark *detail = &point->details[i];
		bool block = has_key(point, i, "expected") || has_key(point, i, "context");

		if (remark_is_raw(detail) || has_key(point, i, "hex") ||
		    detail->value == headline) {
			i++;
			continue;
		}
		if (in_list == block)
			fputs(block ? "</dl>" : "<dl>", out);
		in_list = !block;
		if (!block) {
			markup_printf(out, "<dt>%s</dt><dd>%s</dd>", detail->key, detail->value);
			i++;
		} else if (has_key(point, i, "context")) {
			fputs("<div class=block>", out);
			i = print_block(out, point, i, "context");
		} else {
			fputs("<div class=versus><div>", out);
			i = print_block(out, point, i, "expected");
			fputs("<div>", out);
			i = print_block(out, point, i, "observed");
			fputs("</div>", out);
		}
	}
	fputs(in_list ? "</dl>" : "", out);
}

void html_names(FILE *out, const GPtrArray *logs)
{
	g_autofree char *few = log_names(logs, NAMES_SHOWN), *all = log_names(logs, logs->len);

	if (logs->len > NAMES_SHOWN)
		markup_printf(out, "<details><summary>%s</summary><p>%s</p></details>", few, all);
	else
		markup_printf(out, "<p>%s</p>", all);
}
