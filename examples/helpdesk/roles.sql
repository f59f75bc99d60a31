-- Simulation and production each have a role and a database, and can't open the other's.
create role trainer login createdb password 'trainer';
create database seed owner trainer;
create role helpdesk login password 'helpdesk';
create database helpdesk owner helpdesk;
revoke all on database seed, helpdesk from public;
alter role current_user password null;
