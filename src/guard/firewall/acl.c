#include "guard/firewall/acl.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ACL_XATTR "system.posix_acl_access"
#define NO_ID UINT32_MAX

enum { ACL_VERSION = 2, ACL_SIZE_MAX = 8192 };

/* Entries are kept in the order of these tags, and within a tag by id. */
enum { TAG_OWNER = 0x01, TAG_USER = 0x02, TAG_OWNING_GROUP = 0x04, TAG_MASK = 0x10, TAG_OTHER = 0x20 };

/* As stored, after a 32-bit version: all little-endian. */
struct entry {
	uint16_t tag;
	uint16_t permissions;
	uint32_t id;
};

static void add_entry(struct buffer *acl, uint16_t tag, mode_t permissions, uint32_t id)
{
	const struct entry entry = { htole16(tag), htole16(permissions & 7), htole32(id) };

	buffer_add(acl, &entry, sizeof(entry));
}

static void add_mode(struct buffer *acl, mode_t mode)
{
	const uint32_t version = htole32(ACL_VERSION);

	buffer_add(acl, &version, sizeof(version));
	add_entry(acl, TAG_OWNER, mode >> 6, NO_ID);
	add_entry(acl, TAG_OWNING_GROUP, mode >> 3, NO_ID);
	add_entry(acl, TAG_MASK, mode >> 3, NO_ID);
	add_entry(acl, TAG_OTHER, mode, NO_ID);
}

int acl_add_denial(struct buffer *acl, mode_t mode, uid_t uid)
{
	AUTO_BUFFER struct buffer denying = { 0 };
	bool added = false;

	if (acl->length == 0)
		add_mode(acl, mode);
	if (acl->length % sizeof(struct entry) != sizeof(uint32_t))
		return -EINVAL;
	buffer_add(&denying, acl->data, sizeof(uint32_t));
	for (size_t at = sizeof(uint32_t); at < acl->length; at += sizeof(struct entry)) {
		struct entry entry;

		memcpy(&entry, acl->data + at, sizeof(entry));

		const uint16_t tag = le16toh(entry.tag);

		if (!added && (tag > TAG_USER || (tag == TAG_USER && le32toh(entry.id) >= uid))) {
			add_entry(&denying, TAG_USER, 0, uid);
			added = true;
		}
		if (tag != TAG_USER || le32toh(entry.id) != uid)
			buffer_add(&denying, &entry, sizeof(entry));
	}
	if (!added)
		return -EINVAL;
	if (denying.length == acl->length && memcmp(denying.data, acl->data, acl->length) == 0)
		return 0;
	buffer_drop(acl, acl->length);
	buffer_add(acl, denying.data, denying.length);
	return 1;
}

int acl_plan_denial(const char *path, uid_t uid, struct buffer *acl, struct error *err)
{
	char present[ACL_SIZE_MAX];
	struct stat status;
	const ssize_t length = lgetxattr(path, ACL_XATTR, present, sizeof(present));

	if ((length < 0 && errno != ENODATA) || lstat(path, &status) < 0)
		return error_errno(err, "cannot read the ACL of %s", path);
	buffer_add(acl, present, length < 0 ? 0 : (size_t)length);

	const int changed = acl_add_denial(acl, status.st_mode, uid);

	return changed < 0 ? error_set(err, ERROR_SYSTEM, "the ACL of %s is of an unknown form", path) : changed;
}

int acl_write(const char *path, const struct buffer *acl, struct error *err)
{
	if (lsetxattr(path, ACL_XATTR, acl->data, acl->length, 0) < 0)
		return error_errno(err, "cannot set the ACL of %s", path);
	return 0;
}
