from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException

api = FastAPI(root_path="/shop/v1")


def price_list() -> dict[str, int]:
    return {"tea": 4, "coffee": 5}


@api.get("/prices/{item}")
def price(item: str, prices: Annotated[dict[str, int], Depends(price_list)]) -> dict[str, int]:
    if item not in prices:
        raise HTTPException(404, f"We do not sell {item}.")
    return {item: prices[item]}
