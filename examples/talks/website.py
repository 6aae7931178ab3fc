"""A JSON API of talks, and a blog about them."""

from examples.server import Reply, Request, as_json
from examples.talks.catalogue import Catalogue


class Talks:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def __call__(self, request: Request) -> Reply | None:
        catalogue, site = self.catalogue, request.site
        offset, limit = (int(request.query.get(name, 0)) for name in ("offset", "limit"))
        match request.path.split("/")[1:]:
            case ["api", "talks", feed] if feed in catalogue.feeds:
                talks = catalogue.feeds[feed]
                following = f"{site}{request.path}?limit={limit}&offset={offset + limit}"
                is_end = offset + limit >= len(talks)
                paging = {"next": following, "is_end": is_end, "total": len(talks)}
                data = [self._talk(talk, site) for talk in talks[offset : offset + limit]]
                return as_json({"data": data, "paging": paging})
            case ["api", "topics", number] if int(number) in catalogue.topics:
                name, template = catalogue.topics[int(number)], f"{site}/img/t{number}_{{size}}.svg"
                return as_json({"id": int(number), "name": name, "picture": template})
            case ["blog", "api", "posts"]:
                return as_json([_post(post) for post in catalogue.posts[offset : offset + limit]])
            case ["img", name] if "size" not in name:
                return Reply(picture(name), "image/svg+xml")
        return None

    def _talk(self, talk: dict, site: str) -> dict:
        key = talk["speaker"]
        name, avatar = self.catalogue.speakers[key], f"{site}/img/{key}.svg"
        return talk | {"speaker": {"id": key, "name": name, "avatar_url": avatar}}


def _post(post: dict) -> dict:
    number = post["id"]
    links = {"url": f"/blog/{number}", "cover": f"/img/p{number}.svg"}
    return post | links | {"author": {"id": post["author"]}}


def picture(name: str) -> bytes:
    return f'<svg xmlns="http://www.w3.org/2000/svg"><text y="20">{name}</text></svg>'.encode()


answer = Talks(Catalogue())
