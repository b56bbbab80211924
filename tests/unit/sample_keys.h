/* Public keys from ssh-keygen, with the fingerprints that it prints. Their private halves were not kept. */
#pragma once

#define ED25519_DATA "AAAAC3NzaC1lZDI1NTE5AAAAIJhNfnvensDsbUJf91cr9dWQBgicN1mHAtPx1OFnEZYi"
#define ED25519_KEY "ssh-ed25519 " ED25519_DATA
#define ED25519_FINGERPRINT "SHA256:y09LkwwKhKsTeqZULhjnqezNIwdEE0b9/l3I5NFiD2s"

#define ECDSA_KEY                                                                                    \
	"ecdsa-sha2-nistp256 "                                                                       \
	"AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBDX0nAGSS8xOAUPFkxJitqnh9USKfJtPf5SsIO" \
	"ZYpGxZan7BEHgsNzmxBVY1Fbs8NspY2pn+WH1Mh3lWOmhoAG0="
#define ECDSA_FINGERPRINT "SHA256:3jLnaAkoU+n8l1L2fgvWVs1uHFrlTjvf2HxexEVyS9o"

#define RSA_KEY                                                                                      \
	"ssh-rsa "                                                                                   \
	"AAAAB3NzaC1yc2EAAAADAQABAAAAgQDcaiXasfPEMngqIuu/EXKYxr1aV5fPWPD+2L8iMBMXRMQtyZUmnAw2UlQnIn" \
	"6576xhI1TvdqvuUMfqC4z7OqzpoxdeyiXhLAZE4vCsNVihXqsL07G3szM5wkin86zAzRQoPIOpIx/TfQDSNiuZFsdK" \
	"uxytnbS4KygJAxw2Lupj2w=="
#define RSA_FINGERPRINT "SHA256:+XB38X8xKrxgRvDFIaef4UrIBeSlrNVqSqWarpF28e8"
