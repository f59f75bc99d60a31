create table stock (item text primary key, count int not null);
insert into stock values ('nails', 40), ('screws', 25);
