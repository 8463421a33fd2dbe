"""Records and what follows from them (teams, retired keys, erasures), and the operator's list."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    position = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("head", sa.Column("access_stamp", sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "records",
        sa.Column("log_index", position, primary_key=True, autoincrement=False),
        sa.Column("locker", sa.LargeBinary, nullable=False),
        sa.Column("team_id", sa.Text),
        sa.Column("project_hash", sa.LargeBinary),
    )
    op.create_index("records_by_locker", "records", ["locker", "log_index"])
    op.create_index("records_by_team", "records", ["team_id", "log_index"])
    op.create_index("records_by_team_key", "records", ["team_id", "locker", "log_index"])
    op.create_table(
        "erasures",
        sa.Column("log_index", position, primary_key=True, autoincrement=False),
        sa.Column("record_index", sa.BigInteger),
    )
    op.create_index("erasures_by_record", "erasures", ["record_index", "log_index"])
    op.create_table(
        "retired_keys",
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("record_index", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "access",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("allowed", sa.Boolean, nullable=False),
        sa.Column("taken_down", sa.Boolean, nullable=False),
        sa.Column("changed_at", sa.Double, nullable=False),
    )
    _create_teams()


def _create_teams() -> None:
    op.create_table(
        "teams",
        sa.Column("team_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("newest", sa.Text, nullable=False),
        sa.Column("newest_index", sa.BigInteger, nullable=False),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.Column("removals", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "team_keys",
        sa.Column("team_id", sa.Text, primary_key=True),
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("locker", sa.LargeBinary, nullable=False),
        sa.Column("member", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("joined_index", sa.BigInteger, nullable=False),
        sa.Column("cutoff", sa.BigInteger),
    )
    op.create_index("team_keys_by_identity", "team_keys", ["identity"])
    op.create_table(
        "team_shares",
        sa.Column("team_id", sa.Text, primary_key=True),
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, primary_key=True),
    )
    op.create_table(
        "team_invites",
        sa.Column("team_id", sa.Text, primary_key=True),
        sa.Column("identity", sa.Text, primary_key=True),
        sa.Column("member", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Column("invited_by", sa.Text, nullable=False),
        sa.Column("ended", sa.Boolean, nullable=False),
    )
