/* The rules by which a change is explained, each with a near miss that must not be. */
#include "unit.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "setup/baseline/danger.h"
#include "setup/baseline/explain.h"

#define ROOTS "\tuid=0\tgid=0"
#define PLAIN "\ttype=file\tmode=0644" ROOTS
#define STATE(sha256) "'type':'file','mode':420,'uid':0,'gid':0,'sha256':'" sha256 "'"
#define UPGRADE "package\tp\tversion=1\t#unpacked=1>package\tp\tversion=2\t#unpacked=2"

/* JSON is written with single quotes. */
struct scene {
	const char *changes;  /* lines of "BEFORE>AFTER" in the order of an inventory; either side may be empty */
	const char *verdicts; /* for each change, 'y' if it is explained and 'n' if not */
	const char *managed;
	const char *evidence; /* for every file, less its "fact" */
	bool renewed;
};

static json_t *parse(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text ? text : "{}");

	for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
		*quote = '"';

	json_t *json = json_loads(copy, 0, NULL);

	assert_non_null(json);
	return json;
}

static void set_changes(struct drift *drift, const char *text)
{
	AUTO_STRLIST struct strlist lines = { 0 };

	strlist_split(&lines, text, "\n");
	drift->changes = xcalloc(lines.count, sizeof(*drift->changes));
	for (; drift->count < lines.count; drift->count++) {
		struct change *change = &drift->changes[drift->count];
		char *after = lines.items[drift->count];
		const char *before = strsep(&after, ">");

		change->before = *before ? xstrdup(before) : NULL;
		change->after = after && *after ? xstrdup(after) : NULL;
		change->kind = fact_kind_of(change_fact(change));
		change->subject = fact_subject(change_fact(change));
	}
}

static void play(const struct scene *scene)
{
	const struct policy policy = { .agent.user = (char *)"agent", .admin.user = (char *)"ops" };
	AUTO_DRIFT struct drift drift = { .policy = &policy, .agent_uid = xstrdup("1001") };
	AUTO_JSON json_t *managed = parse(scene->managed);
	AUTO_JSON json_t *packages = parse("{'newer':['p'],'made_by':{'pd':['p']}}");
	AUTO_BUFFER struct buffer verdicts = { 0 };
	struct explainer explainer = { &drift, managed, scene->renewed, packages, true };

	set_changes(&drift, scene->changes);
	explain_managed_files(&explainer);
	explain_packages(&explainer);
	for (size_t i = 0; i < drift.count; i++) {
		AUTO_JSON json_t *evidence = parse(scene->evidence);

		if (!json_object_get(evidence, "fact"))
			json_object_set_new(evidence, "fact", json_string(drift.changes[i].after));
		if (drift.changes[i].kind == FACT_FILE && !drift.changes[i].explained)
			explain_package_file(&explainer, &drift.changes[i], evidence);
	}
	explain_consequences(&explainer);
	for (size_t i = 0; i < drift.count; i++)
		buffer_add_text(&verdicts, drift.changes[i].explained ? "y" : "n");
	if (!text_equal(verdicts.data, scene->verdicts))
		fail_msg("%s and not %s for:\n%s", verdicts.data, scene->verdicts, scene->changes);
}

#define PLAY(lines, ...) play(&(struct scene){ .changes = lines, .verdicts = __VA_ARGS__ })

TEST(a_file_of_ours_must_be_just_as_the_step_left_it)
{
	const char *managed = "[{'path':'/a'," STATE("b") "}]";

	PLAY(">file\t/a" PLAIN "\tsha256=b", "y", .managed = managed);
	PLAY(">file\t/a" PLAIN "\tsha256=c", "n", .managed = managed);
	PLAY(">file\t/a\ttype=file\tmode=4644" ROOTS "\tsha256=b", "n", .managed = managed);
	PLAY(">file\t/a" PLAIN "\tacl=user:7:rw-\tsha256=b", "n", .managed = managed);
	PLAY("file\t/a" PLAIN "\tsha256=b>", "n", .managed = managed);
	PLAY("file\t/a" PLAIN "\tsha256=b>", "y", .managed = "[{'path':'/a','type':'absent'}]");
}

TEST(edits_of_a_shared_file_must_join_up)
{
	const char *managed = "[{'path':'/a'," STATE("b") ",'from':{" STATE(
		"a") "}},"
		     " {'path':'/a'," STATE("c") ",'from':{" STATE("b") "}}]";

	PLAY("file\t/a" PLAIN "\tsha256=a>file\t/a" PLAIN "\tsha256=c", "y", .managed = managed);
	PLAY("file\t/a" PLAIN "\tsha256=b>file\t/a" PLAIN "\tsha256=c", "y", .managed = managed);
	PLAY("file\t/a" PLAIN "\tsha256=x>file\t/a" PLAIN "\tsha256=c", "n", .managed = managed);
	PLAY("file\t/a" PLAIN "\tsha256=a>file\t/a" PLAIN "\tsha256=b", "n", .managed = managed);
}

TEST(an_acl_is_ours_only_if_it_just_shuts_the_agent_out)
{
	PLAY("file\t/a" PLAIN ">file\t/a" PLAIN "\tacl=user::rw-,user:1001:---,mask::r--", "y");
	PLAY("file\t/a" PLAIN ">file\t/a" PLAIN "\tacl=user:7:rw-,user:1001:---", "n");
	PLAY("file\t/a" PLAIN ">file\t/a" PLAIN "\tacl=user:1001:---\tsha256=x", "n");
}

TEST(an_upgrade_explains_what_it_needs_and_what_it_replaces)
{
	PLAY(">package\ta\n>package\tb\t#provides=virtual\t#needs=a\n>package\tc\npackage\told>\n" UPGRADE
	     "\t#needs=virtual\t#replaces=old",
	     "yynyy");
	PLAY("package\tlinux-1\t#versioned=yes\t#source=s\t#automatic=yes>\npackage\tlinux-2\t#versioned=yes\t#source=s\t#automatic=no>\n" UPGRADE
	     "\t#source=s\npackage\tserver\t#source=s\t#automatic=yes>",
	     "ynyn");
	PLAY(">package\ta\npackage\tp\tversion=1\t#unpacked=1\t#needs=a>package\tp\tversion=2\t#unpacked=2\t#needs=a",
	     "ny");
	PLAY(">package\ta\npackage\tq\tversion=2\t#unpacked=1>package\tq\tversion=1\t#unpacked=2\t#needs=a", "nn");
}

TEST(a_packages_file_needs_its_digest_and_harmless_access)
{
	const char *digest = "{'package':'p','listed':true,'digest':true}";

	PLAY(UPGRADE "\n>file\t/a" PLAIN, "yy", .evidence = digest);
	PLAY(UPGRADE "\n>file\t/a" PLAIN, "yn", .evidence = "{'package':'p','listed':true,'unpacked':true}");
	PLAY(UPGRADE "\n>file\t/a" PLAIN, "yn", .evidence = "{'package':'other','digest':true}");
	PLAY(UPGRADE "\n>file\t/a" PLAIN, "yn",
	     .evidence = "{'package':'p','digest':true,'fact':'file\\t/a\\tmode=0'}");
	PLAY(UPGRADE "\n>file\t/a\ttype=file\tmode=4755" ROOTS, "yn", .evidence = digest);
	PLAY(UPGRADE "\n>file\t/a\ttype=file\tmode=0644\tuid=1001", "yn", .evidence = digest);
	PLAY(UPGRADE "\n>file\t/a\ttype=file\tmode=4755" ROOTS, "yy",
	     .evidence = "{'package':'p','digest':true,'unpacked':true}");
}

TEST(a_removed_file_must_have_been_a_changed_packages)
{
	PLAY(UPGRADE "\nfile\t/a\t#package=p>\nfile\t/b\t#package=q>\nfile\t/c>", "yynn",
	     .evidence = "{'scripted':true}");
	PLAY(UPGRADE "\nfile\t/a\t#package=p>", "yn", .evidence = "{'listed':true}");
	PLAY(UPGRADE
	     "\nfile\t/a\ttype=link\ttarget=/lib/b>\nfile\t/c\ttype=link\ttarget=/d>\nfile\t/usr/lib/b\t#package=p>",
	     "yyny");
}

TEST(only_known_products_of_scripts_are_explained)
{
	PLAY(UPGRADE "\n>file\t/a\ttype=link\n>file\t/initrd.img\ttype=link", "yny", .evidence = "{'scripted':true}");
	PLAY(UPGRADE "\n>file\t/etc/ld.so.cache" PLAIN "\n>file\t/etc/ld.so.preload" PLAIN, "yyn",
	     .evidence = "{'scripted':true}");
	PLAY(UPGRADE "\n>file\t/etc/ld.so.cache" PLAIN, "yn");
	PLAY(UPGRADE "\n>file\t/a" PLAIN "\nfile\t/b" PLAIN ">file\t/b" PLAIN "\tsize=1", "yyn",
	     .evidence = "{'scripted':true,'named_by':'p'}");
}

TEST(a_script_may_make_its_packages_link_anew)
{
	const char *remade = "{'package':'p','listed':true,'scripted':true,'leads_to':'p'}";

	PLAY(UPGRADE "\n>file\t/a\ttype=link\nfile\t/b" PLAIN ">file\t/b\ttype=link", "yyn", .evidence = remade);
	PLAY(UPGRADE "\n>file\t/a\ttype=link", "yn", .evidence = "{'package':'p','listed':true,'scripted':true}");
	PLAY(UPGRADE "\n>file\t/a\ttype=link", "yn", .evidence = "{'package':'p','listed':true,'leads_to':'p'}");
}

TEST(a_packages_user_must_be_harmless)
{
#define USER(name, fields) ">account\t" name "\t" fields "\tgid=65534\n" UPGRADE
	PLAY(USER("pd", "uid=105\tpassword=none\tshell=/usr/sbin/nologin"), "yy");
	PLAY(USER("eve", "uid=105\tpassword=none\tshell=/usr/sbin/nologin"), "ny");
	PLAY(USER("pd", "uid=0\tpassword=none\tshell=/usr/sbin/nologin"), "ny");
	PLAY(USER("pd", "uid=105\tpassword=set\tshell=/usr/sbin/nologin"), "ny");
	PLAY(USER("pd", "uid=105\tpassword=none\tshell=/bin/sh"), "ny");
	PLAY(USER("pd", "uid=105\tpassword=none\tshell=/usr/sbin/nologin\tgid=6"), "ny");
}

TEST(a_renewal_explains_the_boxs_identity_and_no_more)
{
	const char *changes = "host-key\tssh-rsa>\n>file\t/etc/machine-id\n>file\t/etc/ssh/ssh_host_rsa_key\n"
			      ">file\t/etc/ssh/sshd_config";

	PLAY(changes, "yyyn", .renewed = true);
	PLAY(changes, "nnnn");
}

TEST(a_directory_for_settings_is_explained_and_nothing_in_it)
{
#define CLOSED "\ttype=directory\tmode=0700"
	PLAY(">file\t/home/ops/.config" CLOSED "\n>file\t/home/ops/.config/procps" CLOSED
	     "\n>file\t/home/ops/.config/procps/toprc" PLAIN "\n>file\t/home/ops/.config/systemd" CLOSED
	     "\n>file\t/root/.config" CLOSED "\n>file\t/srv/.config" CLOSED,
	     "yynnyn");
	PLAY(">file\t/root/.config\ttype=link\n>file\t/root/.local\ttype=directory\tmode=0777", "nn");
	PLAY(">file\t/root/.config" CLOSED "\tuid=1001", "n");
}

TEST(danger_follows_the_path_and_the_mode)
{
	assert_int_equal(danger_of(NULL, "file\t/etc/sudoers.d/a" PLAIN), DANGER_SUDOERS);
	assert_int_equal(danger_of("file\t/var/spool/cron/crontabs/root", NULL), DANGER_CRON);
	assert_int_equal(danger_of(NULL, "file\t/usr/lib/systemd/system/a.timer"), DANGER_UNIT);
	assert_int_equal(danger_of(NULL, "file\t/a\ttype=file\tmode=2755"), DANGER_SETUID);
	assert_int_equal(danger_of(NULL, "file\t/a\ttype=directory\tmode=2755"), DANGER_NONE);
	assert_int_equal(danger_of(NULL, "file\t/a\ttype=directory\tmode=0777"), DANGER_WRITABLE);
	assert_int_equal(danger_of(NULL, "file\t/a\ttype=link\tmode=0777"), DANGER_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_of_ours_must_be_just_as_the_step_left_it),
		cmocka_unit_test(edits_of_a_shared_file_must_join_up),
		cmocka_unit_test(an_acl_is_ours_only_if_it_just_shuts_the_agent_out),
		cmocka_unit_test(an_upgrade_explains_what_it_needs_and_what_it_replaces),
		cmocka_unit_test(a_packages_file_needs_its_digest_and_harmless_access),
		cmocka_unit_test(a_removed_file_must_have_been_a_changed_packages),
		cmocka_unit_test(only_known_products_of_scripts_are_explained),
		cmocka_unit_test(a_script_may_make_its_packages_link_anew),
		cmocka_unit_test(a_packages_user_must_be_harmless),
		cmocka_unit_test(a_renewal_explains_the_boxs_identity_and_no_more),
		cmocka_unit_test(a_directory_for_settings_is_explained_and_nothing_in_it),
		cmocka_unit_test(danger_follows_the_path_and_the_mode),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
