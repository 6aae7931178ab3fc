"""The made-up talks, speakers, topics and blog posts that the site serves."""

from itertools import product
from random import Random

AREAS = [
    "机器学习", "分布式爬虫", "数据分析", "产品设计", "心理学", "摄影", "法律", "经济学", "健身",
    "写作", "建筑", "音乐", "医学", "历史", "英语", "电影", "投资", "教育", "烹饪", "旅行", "物理",
    "数学", "绘画", "天文", "园艺", "茶道",
]  # fmt: skip
LEVELS = ["入门", "进阶", "实战", "简史", "前沿"]
ASPECTS = ["方法", "工具", "案例", "误区", "职业"]
OPENINGS = ["从零开始学", "如何理解", "一小时读懂", "重新认识"]


class Catalogue:
    def __init__(self, size: int = 2000) -> None:
        random = Random(size)
        names = ["".join(parts) for parts in product(AREAS, LEVELS, ASPECTS)]
        self.topics = dict(enumerate(random.sample(names, size * 13 // 40), 1))
        self.speakers = {f"s{number}": f"讲者{number}号" for number in range(1, size // 5 + 1)}
        self.talks = [self._talk(number, random) for number in range(1, size + 1)]
        # The feeds overlap, as they do when talks end while one is being read.
        self.feeds = {"upcoming": self.talks[: size // 2 + 10], "ended": self.talks[size // 2 :]}
        # Each post's id, and the talk that it is about.
        self.about: dict[int, int] = {}
        chosen = random.sample(self.talks, size // 4)
        self.posts = [self._post(number, talk) for number, talk in enumerate(chosen, 1)]

    def _talk(self, number: int, random: Random) -> dict:
        topics = list(self.topics)
        main = topics[number % len(topics)]
        # Titles repeat, so a title alone does not name a talk. With the speaker it does.
        speakers = list(self.speakers)
        return {
            "id": number,
            "subject": f"{random.choice(OPENINGS)}{self.topics[main]}",
            "outline": f"本场讲座介绍{self.topics[main]}，并回答听众的提问。",
            "tags": random.sample(AREAS, 2),
            "starts_at": 1_798_761_600 + number * 3600,
            "speaker": speakers[(number % len(topics) + number // len(topics) * 7) % len(speakers)],
            "topics": list(dict.fromkeys([main, *random.sample(topics, random.randrange(3))])),
        }

    def _post(self, number: int, talk: dict) -> dict:
        post = {"id": number, "title": talk["subject"], "author": talk["speaker"]}
        link = f'<p>回放见<a href="/talks/{talk["id"]}">这里</a>。</p>'
        if number % 10 == 0:
            # The title of a talk by someone else, and no link: this post is about none.
            return post | {"author": "guest", "content": "<p>听后感。</p>"}
        self.about[number] = talk["id"]
        if number % 3 == 0:
            return post | {"title": f"第{number}期笔记", "content": link}
        return post | {"content": "<p>讲稿全文。</p>"}
