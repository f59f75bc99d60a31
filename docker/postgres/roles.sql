-- Makes the roles that the servers and `drift` use, none of them a superuser. It runs as the administrator in the
-- database openenv: by itself on a new volume, and by hand on an older one or after a password has changed.
\set ON_ERROR_STOP on
\set admin_password `cat "${SECRETS:-/run/secrets}/admin_password"`
\set server_password `cat "${SECRETS:-/run/secrets}/server_password"`
\set reader_password `cat "${SECRETS:-/run/secrets}/reader_password" 2>/dev/null || true`
-- A statement that fails would be logged with its password.
set log_min_error_statement = panic;

select :'admin_password' = '' or :'server_password' = '' as lacks_password, :'reader_password' <> '' as has_reader \gset
\if :lacks_password
  do $$ begin raise 'admin_password or server_password is missing or empty. Run make-secrets.sh.'; end $$;
\endif

select 'create role openenv_server' where to_regrole('openenv_server') is null \gexec
alter role openenv_server login password :'server_password';
revoke all on database openenv from public;
grant connect on database openenv to openenv_server;
grant usage, create on schema public to openenv_server;
-- On an older volume, the server made its tables as the administrator.
select format('alter table public.%I owner to openenv_server', tablename)
  from pg_tables where schemaname = 'public' and tableowner = current_user \gexec

-- Production records to a database apart, so that its reader sees none of the application's tables.
\if :has_reader
  select 'create role openenv_reader' where to_regrole('openenv_reader') is null \gexec
  alter role openenv_reader login password :'reader_password';
  select 'create database trajectories' where not exists (select from pg_database where datname = 'trajectories') \gexec
  revoke all on database trajectories from public;
  grant connect on database trajectories to openenv_server, openenv_reader;
  \connect trajectories
  grant usage, create on schema public to openenv_server;
  alter default privileges for role openenv_server grant select on tables to openenv_reader;
  grant select on all tables in schema public to openenv_reader;
\endif

-- Last, since \connect sends the password that this run began with.
set log_min_error_statement = panic;
alter role current_user password :'admin_password';
