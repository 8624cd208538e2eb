# A throwaway PostgreSQL on loopback, for PROVISO_TEST_POSTGRES.
apt_install postgresql procps
pg_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
pg_dir=$(mktemp -d)
pg_port=${CI_POSTGRES_PORT:-5544}
chown postgres "$pg_dir"
as_postgres() { (cd / && runuser -u postgres -- "$@"); }
as_postgres "$pg_bin/initdb" --pgdata "$pg_dir" --auth trust --encoding UTF8 --no-sync >/dev/null
on_exit "as_postgres $pg_bin/pg_ctl --pgdata $pg_dir --mode immediate stop >/dev/null; rm -rf $pg_dir"
as_postgres "$pg_bin/pg_ctl" --pgdata "$pg_dir" --log "$pg_dir/log" --wait start \
  --options "-c listen_addresses=127.0.0.1 -p $pg_port -k $pg_dir -c max_connections=300" >/dev/null
export PROVISO_TEST_POSTGRES=postgres://postgres@127.0.0.1:$pg_port/postgres
