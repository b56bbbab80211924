/* Everything that the laptop may ask of the guard. Each handler lives with the code that it drives. */
#pragma once

#include "guard/request.h"

request_handler request_inspect;
request_handler request_steps;
request_handler request_commit;
request_handler request_verify;
request_handler request_selftest_status;
request_handler request_quarantine;
request_handler request_release;
request_handler request_baseline;
request_handler request_explain;
request_handler request_log;
request_handler request_work;
request_handler request_rescue;
request_handler request_renew;
request_handler request_secret;
request_handler request_reset;
request_handler request_repo;
