"""A locker's revocation of its read tokens."""

from sqlalchemy import select

from .database import Connection
from .dialects import upsert
from .entries import stored_id
from .schema import revocations


async def revoked_before(connection: Connection, locker_id: str) -> int:
    query = select(revocations.c.issued_before).where(revocations.c.locker == stored_id(locker_id))
    return await connection.scalar(query) or 0


async def revoke_tokens(connection: Connection, locker_id: str, before: int) -> None:
    """Keeps the greatest time, so that an old revocation sent again brings no token back."""
    insert = upsert(connection, revocations).values(locker=stored_id(locker_id), issued_before=before)
    await connection.execute(
        insert.on_conflict_do_update(
            index_elements=[revocations.c.locker],
            set_={"issued_before": before},
            where=revocations.c.issued_before < before,
        )
    )
