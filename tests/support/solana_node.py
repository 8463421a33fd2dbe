"""A proxy that makes the embedded chain behave as real Solana nodes do: it prunes, lags and loses its way."""

import json

from support.liar import Liar


class RealNode(Liar):
    """It has only the slots from `oldest` to `newest`.

    Asked for a page that starts from a transaction that it lacks, Agave sends an empty page, and since its
    pull request 7937 the error -32020. `lost` is that answer, and `is_lost(options)` can force it.
    `replies` maps a transaction's id to the members that `getTransaction` sends in its place.
    """

    EMPTY = {"result": []}  # noqa: RUF012
    ERROR = {"error": {"code": -32020, "message": "Transaction not found"}}  # noqa: RUF012

    def __init__(self, upstream):
        super().__init__(upstream)
        self.oldest, self.newest = 0, float("inf")
        self.lost = self.EMPTY
        self.is_lost = lambda options: False
        self.replies = {}
        self.rewrite = self._behave

    def calls(self, method):
        calls = (json.loads(request.body) for request in self.requests)
        return [call["params"] for call in calls if call["method"] == method]

    def _behave(self, request, response):
        call = json.loads(request.body)
        members = self._members(call["method"], call["params"], response.json().get("result"))
        return members and {"jsonrpc": "2.0", "id": 1, **members}

    def _members(self, method, params, result):
        def kept(item):
            return item if item and self.oldest <= item["slot"] <= self.newest else None

        match method:
            case "getSlot":
                return {"result": min(result, self.newest)}
            case "getFirstAvailableBlock":
                return {"result": self.oldest}
            case "getSignatureStatuses":
                return {"result": result | {"value": [*map(kept, result["value"])]}}
            case "getTransaction":
                return self.replies.get(params[0]) or {"result": kept(result)}
            case "getSignaturesForAddress":
                return self.lost if self.is_lost(params[1]) else {"result": [*filter(kept, result)]}
        return None
