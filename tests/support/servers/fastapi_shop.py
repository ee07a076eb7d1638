"""A FastAPI app, whose OpenAPI 3.1 spec FastAPI writes. The argument is its port."""

import sys
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Form, Header, HTTPException, Query, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from fastapi.security import APIKeyHeader
from pydantic import BaseModel


def check_key(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
    if key != "the-app-key":
        raise HTTPException(401)


app = FastAPI(dependencies=[Depends(check_key)], generate_unique_id_function=lambda route: route.name)


class Item(BaseModel):
    name: str
    price: float | None = 1
    parts: list["Item"] = []


@app.post("/items", tags=["Items"])
def add_item(item: Item) -> Item:
    return item


@app.get("/items", tags=["Items"])
def find_items(tag: Annotated[list[str] | None, Query()] = None, trace: Annotated[str, Header()] = ""):
    return {"tag": tag, "trace": trace}


@app.delete("/items/{name}", tags=["Items"])
def remove_item(name: str):
    raise HTTPException(404, f"No {name}")


@app.put("/stock")
def set_stock(counts: dict[str, int]):
    return {"total": sum(counts.values())}


@app.post("/accounts", tags=["Accounts"])
def sign_up(name: Annotated[str, Form()], age: Annotated[int, Form()]):
    return {"name": name, "age": age}


@app.post("/files")
def upload(files: list[UploadFile], note: Annotated[str, Form()]):
    return {file.filename: file.file.read().hex() for file in files} | {"note": note}


@app.get("/headers")
def headers(request: Request):
    return dict(request.headers)


@app.get("/broken", response_model=Item)
def broken():
    return JSONResponse({"name": None})


@app.get("/picture")
def picture():
    return Response(b"\x89PNG", media_type="image/png")


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
