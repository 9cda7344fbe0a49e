/* The libpq functions that pgheal wraps or calls, as X(type, name, (parameters), (arguments)).
 * The wrappers, the table of real functions and the export map all come from these lists. */
#pragma once

#include "libpq/compat.h"

/* clang-format off */

/* Make a connection. */
#define LIBPQ_CONNECT_FUNCTIONS(X) \
    X(PGconn *, PQconnectdb, (const char *conninfo), (conninfo)) \
    X(PGconn *, PQconnectdbParams, \
      (const char *const *keywords, const char *const *values, int expand_dbname), \
      (keywords, values, expand_dbname)) \
    X(PGconn *, PQconnectStart, (const char *conninfo), (conninfo)) \
    X(PGconn *, PQconnectStartParams, \
      (const char *const *keywords, const char *const *values, int expand_dbname), \
      (keywords, values, expand_dbname)) \
    X(PGconn *, PQsetdbLogin, \
      (const char *pghost, const char *pgport, const char *pgoptions, const char *pgtty, \
       const char *db_name, const char *login, const char *pwd), \
      (pghost, pgport, pgoptions, pgtty, db_name, login, pwd))

/* Each has a wrapper of its own. */
#define LIBPQ_HANDLED_FUNCTIONS(X) \
    X(PostgresPollingStatusType, PQconnectPoll, (PGconn *conn), (conn)) \
    X(void, PQfinish, (PGconn *conn), (conn)) \
    X(void, PQreset, (PGconn *conn), (conn)) \
    X(int, PQresetStart, (PGconn *conn), (conn)) \
    X(PostgresPollingStatusType, PQresetPoll, (PGconn *conn), (conn)) \
    X(PGresult *, PQexec, (PGconn *conn, const char *query), (conn, query)) \
    X(PGresult *, PQexecParams, \
      (PGconn *conn, const char *command, int n_params, const Oid *param_types, \
       const char *const *param_values, const int *param_lengths, const int *param_formats, \
       int result_format), \
      (conn, command, n_params, param_types, param_values, param_lengths, param_formats, \
       result_format)) \
    X(PGresult *, PQprepare, \
      (PGconn *conn, const char *stmt_name, const char *query, int n_params, \
       const Oid *param_types), \
      (conn, stmt_name, query, n_params, param_types)) \
    X(PGresult *, PQexecPrepared, \
      (PGconn *conn, const char *stmt_name, int n_params, const char *const *param_values, \
       const int *param_lengths, const int *param_formats, int result_format), \
      (conn, stmt_name, n_params, param_values, param_lengths, param_formats, result_format)) \
    X(PGresult *, PQdescribePrepared, (PGconn *conn, const char *stmt), (conn, stmt)) \
    X(PGresult *, PQdescribePortal, (PGconn *conn, const char *portal), (conn, portal)) \
    X(PGresult *, PQclosePrepared, (PGconn *conn, const char *stmt), (conn, stmt)) \
    X(PGresult *, PQclosePortal, (PGconn *conn, const char *portal), (conn, portal)) \
    X(int, PQsendQuery, (PGconn *conn, const char *query), (conn, query)) \
    X(int, PQsendQueryParams, \
      (PGconn *conn, const char *command, int n_params, const Oid *param_types, \
       const char *const *param_values, const int *param_lengths, const int *param_formats, \
       int result_format), \
      (conn, command, n_params, param_types, param_values, param_lengths, param_formats, \
       result_format)) \
    X(int, PQsendPrepare, \
      (PGconn *conn, const char *stmt_name, const char *query, int n_params, \
       const Oid *param_types), \
      (conn, stmt_name, query, n_params, param_types)) \
    X(int, PQsendQueryPrepared, \
      (PGconn *conn, const char *stmt_name, int n_params, const char *const *param_values, \
       const int *param_lengths, const int *param_formats, int result_format), \
      (conn, stmt_name, n_params, param_values, param_lengths, param_formats, result_format)) \
    X(int, PQsendDescribePrepared, (PGconn *conn, const char *stmt), (conn, stmt)) \
    X(int, PQsendDescribePortal, (PGconn *conn, const char *portal), (conn, portal)) \
    X(int, PQsendClosePrepared, (PGconn *conn, const char *stmt), (conn, stmt)) \
    X(int, PQsendClosePortal, (PGconn *conn, const char *portal), (conn, portal)) \
    X(PGresult *, PQgetResult, (PGconn *conn), (conn)) \
    X(int, PQisBusy, (PGconn *conn), (conn)) \
    X(int, PQconsumeInput, (PGconn *conn), (conn)) \
    X(int, PQflush, (PGconn *conn), (conn)) \
    X(PGnotify *, PQnotifies, (PGconn *conn), (conn)) \
    X(int, PQsetSingleRowMode, (PGconn *conn), (conn)) \
    X(int, PQsetChunkedRowsMode, (PGconn *conn, int chunk_size), (conn, chunk_size)) \
    X(int, PQenterPipelineMode, (PGconn *conn), (conn)) \
    X(int, PQexitPipelineMode, (PGconn *conn), (conn)) \
    X(int, PQpipelineSync, (PGconn *conn), (conn)) \
    X(int, PQsendPipelineSync, (PGconn *conn), (conn)) \
    X(PGpipelineStatus, PQpipelineStatus, (const PGconn *conn), (conn)) \
    X(int, PQclientEncoding, (const PGconn *conn), (conn)) \
    X(int, PQprotocolVersion, (const PGconn *conn), (conn)) \
    X(int, PQserverVersion, (const PGconn *conn), (conn)) \
    X(int, PQsendFlushRequest, (PGconn *conn), (conn)) \
    X(int, PQputCopyData, (PGconn *conn, const char *buffer, int nbytes), (conn, buffer, nbytes)) \
    X(int, PQputCopyEnd, (PGconn *conn, const char *errormsg), (conn, errormsg)) \
    X(int, PQgetCopyData, (PGconn *conn, char **buffer, int async), (conn, buffer, async)) \
    X(int, PQgetline, (PGconn *conn, char *buffer, int length), (conn, buffer, length)) \
    X(int, PQputline, (PGconn *conn, const char *string), (conn, string)) \
    X(int, PQgetlineAsync, (PGconn *conn, char *buffer, int bufsize), (conn, buffer, bufsize)) \
    X(int, PQputnbytes, (PGconn *conn, const char *buffer, int nbytes), (conn, buffer, nbytes)) \
    X(PGresult *, PQfn, \
      (PGconn *conn, int fnid, int *result_buf, int *result_len, int result_is_int, \
       const PQArgBlock *args, int nargs), \
      (conn, fnid, result_buf, result_len, result_is_int, args, nargs)) \
    X(int, PQendcopy, (PGconn *conn), (conn)) \
    X(ConnStatusType, PQstatus, (const PGconn *conn), (conn)) \
    X(PGTransactionStatusType, PQtransactionStatus, (const PGconn *conn), (conn)) \
    X(char *, PQerrorMessage, (const PGconn *conn), (conn)) \
    X(int, PQbackendPID, (const PGconn *conn), (conn)) \
    X(int, PQsocket, (const PGconn *conn), (conn)) \
    X(const char *, PQparameterStatus, (const PGconn *conn, const char *param_name), \
      (conn, param_name)) \
    X(int, PQisnonblocking, (const PGconn *conn), (conn)) \
    X(int, PQsetnonblocking, (PGconn *conn, int arg), (conn, arg)) \
    X(int, PQsetClientEncoding, (PGconn *conn, const char *encoding), (conn, encoding)) \
    X(PGVerbosity, PQsetErrorVerbosity, (PGconn *conn, PGVerbosity verbosity), (conn, verbosity)) \
    X(PGContextVisibility, PQsetErrorContextVisibility, \
      (PGconn *conn, PGContextVisibility show_context), \
      (conn, show_context)) \
    X(PQnoticeReceiver, PQsetNoticeReceiver, (PGconn *conn, PQnoticeReceiver proc, void *arg), \
      (conn, proc, arg)) \
    X(PQnoticeProcessor, PQsetNoticeProcessor, (PGconn *conn, PQnoticeProcessor proc, void *arg), \
      (conn, proc, arg)) \
    X(void, PQtrace, (PGconn *conn, FILE *debug_port), (conn, debug_port)) \
    X(void, PQuntrace, (PGconn *conn), (conn)) \
    X(void, PQsetTraceFlags, (PGconn *conn, int flags), (conn, flags)) \
    X(int, PQregisterEventProc, \
      (PGconn *conn, PGEventProc proc, const char *name, void *pass_through), \
      (conn, proc, name, pass_through)) \
    X(int, PQsetInstanceData, (PGconn *conn, PGEventProc proc, void *data), (conn, proc, data)) \
    X(void *, PQinstanceData, (const PGconn *conn, PGEventProc proc), (conn, proc)) \
    X(int, PQresultSetInstanceData, (PGresult *result, PGEventProc proc, void *data), \
      (result, proc, data)) \
    X(void *, PQresultInstanceData, (const PGresult *result, PGEventProc proc), (result, proc)) \
    X(int, PQfireResultCreateEvents, (PGconn *conn, PGresult *res), (conn, res)) \
    X(PGcancel *, PQgetCancel, (PGconn *conn), (conn)) \
    X(void, PQfreeCancel, (PGcancel *cancel), (cancel)) \
    X(int, PQcancel, (PGcancel *cancel, char *errbuf, int errbufsize), \
      (cancel, errbuf, errbufsize)) \
    X(int, PQrequestCancel, (PGconn *conn), (conn)) \
    X(PGcancelConn *, PQcancelCreate, (PGconn *conn), (conn)) \
    X(int, PQcancelStart, (PGcancelConn *cancel_conn), (cancel_conn)) \
    X(int, PQcancelBlocking, (PGcancelConn *cancel_conn), (cancel_conn)) \
    X(PostgresPollingStatusType, PQcancelPoll, (PGcancelConn *cancel_conn), (cancel_conn)) \
    X(ConnStatusType, PQcancelStatus, (const PGcancelConn *cancel_conn), (cancel_conn)) \
    X(int, PQcancelSocket, (const PGcancelConn *cancel_conn), (cancel_conn)) \
    X(char *, PQcancelErrorMessage, (const PGcancelConn *cancel_conn), (cancel_conn)) \
    X(void, PQcancelReset, (PGcancelConn *cancel_conn), (cancel_conn)) \
    X(void, PQcancelFinish, (PGcancelConn *cancel_conn), (cancel_conn))

/* Answered by the program's original handle, since a heal does not change them. */
#define LIBPQ_FIXED_FUNCTIONS(X) \
    X(char *, PQdb, (const PGconn *conn), (conn)) \
    X(char *, PQuser, (const PGconn *conn), (conn)) \
    X(char *, PQtty, (const PGconn *conn), (conn)) \
    X(char *, PQoptions, (const PGconn *conn), (conn)) \
    X(PQconninfoOption *, PQconninfo, (PGconn *conn), (conn))

/* Return strings about the server in use, which the program may keep across a heal. */
#define LIBPQ_ADDRESS_FUNCTIONS(X) \
    X(char *, PQhost, (const PGconn *conn), (conn)) \
    X(char *, PQhostaddr, (const PGconn *conn), (conn)) \
    X(char *, PQport, (const PGconn *conn), (conn)) \
    X(char *, PQpass, (const PGconn *conn), (conn))

/* Talk to the server by themselves. */
#define LIBPQ_SERVER_CALL_FUNCTIONS(X) \
    X(int, lo_open, (PGconn *conn, Oid lobj_id, int mode), (conn, lobj_id, mode)) \
    X(int, lo_close, (PGconn *conn, int fd), (conn, fd)) \
    X(int, lo_read, (PGconn *conn, int fd, char *buf, size_t len), (conn, fd, buf, len)) \
    X(int, lo_write, (PGconn *conn, int fd, const char *buf, size_t len), (conn, fd, buf, len)) \
    X(int, lo_lseek, (PGconn *conn, int fd, int offset, int whence), (conn, fd, offset, whence)) \
    X(int64_t, lo_lseek64, (PGconn *conn, int fd, int64_t offset, int whence), \
      (conn, fd, offset, whence)) \
    X(Oid, lo_creat, (PGconn *conn, int mode), (conn, mode)) \
    X(Oid, lo_create, (PGconn *conn, Oid lobj_id), (conn, lobj_id)) \
    X(int, lo_tell, (PGconn *conn, int fd), (conn, fd)) \
    X(int64_t, lo_tell64, (PGconn *conn, int fd), (conn, fd)) \
    X(int, lo_truncate, (PGconn *conn, int fd, size_t len), (conn, fd, len)) \
    X(int, lo_truncate64, (PGconn *conn, int fd, int64_t len), (conn, fd, len)) \
    X(int, lo_unlink, (PGconn *conn, Oid lobj_id), (conn, lobj_id)) \
    X(Oid, lo_import, (PGconn *conn, const char *filename), (conn, filename)) \
    X(Oid, lo_import_with_oid, (PGconn *conn, const char *filename, Oid lobj_id), \
      (conn, filename, lobj_id)) \
    X(int, lo_export, (PGconn *conn, Oid lobj_id, const char *filename), \
      (conn, lobj_id, filename)) \
    X(char *, PQencryptPasswordConn, \
      (PGconn *conn, const char *passwd, const char *user, const char *algorithm), \
      (conn, passwd, user, algorithm)) \
    X(PGresult *, PQchangePassword, (PGconn *conn, const char *user, const char *passwd), \
      (conn, user, passwd))

/* Passed on to the live connection. */
#define LIBPQ_FORWARDED_FUNCTIONS(X) \
    X(int, PQfullProtocolVersion, (const PGconn *conn), (conn)) \
    X(int, PQconnectionNeedsPassword, (const PGconn *conn), (conn)) \
    X(int, PQconnectionUsedPassword, (const PGconn *conn), (conn)) \
    X(int, PQconnectionUsedGSSAPI, (const PGconn *conn), (conn)) \
    X(int, PQsslInUse, (PGconn *conn), (conn)) \
    X(void *, PQsslStruct, (PGconn *conn, const char *struct_name), (conn, struct_name)) \
    X(const char *, PQsslAttribute, (PGconn *conn, const char *attribute_name), \
      (conn, attribute_name)) \
    X(const char *const *, PQsslAttributeNames, (PGconn *conn), (conn)) \
    X(void *, PQgetssl, (PGconn *conn), (conn)) \
    X(int, PQgssEncInUse, (PGconn *conn), (conn)) \
    X(void *, PQgetgssctx, (PGconn *conn), (conn)) \
    X(PGresult *, PQmakeEmptyPGresult, (PGconn *conn, ExecStatusType status), (conn, status)) \
    X(size_t, PQescapeStringConn, \
      (PGconn *conn, char *to, const char *from, size_t length, int *error), \
      (conn, to, from, length, error)) \
    X(char *, PQescapeLiteral, (PGconn *conn, const char *str, size_t len), (conn, str, len)) \
    X(char *, PQescapeIdentifier, (PGconn *conn, const char *str, size_t len), (conn, str, len)) \
    X(unsigned char *, PQescapeByteaConn, \
      (PGconn *conn, const unsigned char *from, size_t from_length, size_t *to_length), \
      (conn, from, from_length, to_length)) \
    X(int, PQdefaultAuthDataHook, (PGauthData type, PGconn *conn, void *data), (type, conn, data)) \
    X(int, PQdefaultSSLKeyPassHook_OpenSSL, (char *buf, int size, PGconn *conn), \
      (buf, size, conn))

/* Called by pgheal, but not wrapped. */
#define LIBPQ_UNWRAPPED_FUNCTIONS(X) \
    X(int, PQlibVersion, (void), ()) \
    X(void, PQconninfoFree, (PQconninfoOption *conn_options), (conn_options)) \
    X(PQconninfoOption *, PQconndefaults, (void), ()) \
    X(auth_data_hook, PQgetAuthDataHook, (void), ()) \
    X(void, PQsetAuthDataHook, (auth_data_hook hook), (hook)) \
    X(key_password_hook, PQgetSSLKeyPassHook_OpenSSL, (void), ()) \
    X(void, PQsetSSLKeyPassHook_OpenSSL, (key_password_hook hook), (hook)) \
    X(void, PQclear, (PGresult *res), (res)) \
    X(void, PQfreemem, (void *ptr), (ptr)) \
    X(ExecStatusType, PQresultStatus, (const PGresult *res), (res)) \
    X(char *, PQresultErrorField, (const PGresult *res, int fieldcode), (res, fieldcode)) \
    X(char *, PQresultErrorMessage, (const PGresult *res), (res)) \
    X(int, PQntuples, (const PGresult *res), (res)) \
    X(int, PQnfields, (const PGresult *res), (res)) \
    X(char *, PQfname, (const PGresult *res, int field_num), (res, field_num)) \
    X(Oid, PQftype, (const PGresult *res, int field_num), (res, field_num)) \
    X(int, PQfformat, (const PGresult *res, int field_num), (res, field_num)) \
    X(Oid, PQftable, (const PGresult *res, int field_num), (res, field_num)) \
    X(int, PQftablecol, (const PGresult *res, int field_num), (res, field_num)) \
    X(char *, PQgetvalue, (const PGresult *res, int tup_num, int field_num), \
      (res, tup_num, field_num)) \
    X(int, PQgetlength, (const PGresult *res, int tup_num, int field_num), \
      (res, tup_num, field_num)) \
    X(int, PQgetisnull, (const PGresult *res, int tup_num, int field_num), \
      (res, tup_num, field_num)) \
    X(char *, PQcmdStatus, (PGresult *res), (res)) \
    X(int, PQnparams, (const PGresult *res), (res)) \
    X(Oid, PQparamtype, (const PGresult *res, int param_num), (res, param_num)) \
    X(int, PQmblen, (const char *s, int encoding), (s, encoding)) \
    X(const char *, pg_encoding_to_char, (int encoding), (encoding)) \
    X(int, pg_char_to_encoding, (const char *name), (name))

/* Exported by the library. */
#define LIBPQ_WRAPPED_FUNCTIONS(X) \
    LIBPQ_CONNECT_FUNCTIONS(X) \
    LIBPQ_HANDLED_FUNCTIONS(X) \
    LIBPQ_FIXED_FUNCTIONS(X) \
    LIBPQ_ADDRESS_FUNCTIONS(X) \
    LIBPQ_SERVER_CALL_FUNCTIONS(X) \
    LIBPQ_FORWARDED_FUNCTIONS(X)

#define LIBPQ_ALL_FUNCTIONS(X) \
    LIBPQ_WRAPPED_FUNCTIONS(X) \
    LIBPQ_UNWRAPPED_FUNCTIONS(X)

/* clang-format on */

/* Declares the wrappers that older headers lack, and has the compiler check the rest. */
#define X(type, name, parameters, arguments)                                                       \
    __attribute__((visibility("default"))) type name parameters;
LIBPQ_WRAPPED_FUNCTIONS(X) /* NOLINT(readability-redundant-declaration) */
#undef X
