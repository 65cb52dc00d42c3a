"""The words in which alerts about a Linux host are named.

Other systems are too many to list, so this lists what a host has. Any other word may name one.
"""

import re
from functools import cache

from firsthand.core.text import words_of

_GRAMMAR = """
    a an the is are was be been has have had will may might can of on in at to for by from with
    and or not no than per over under above below out up too very more less most many much all
    any some one two five ten fifteen last past next since within again still now soon its it this
    there being getting going got off only almost nearly near about vs gt lt s m h d x p i o
"""
_LEVELS = """
    high higher highly low lower max maximum min minimum full fill large big huge heavy excessive
    extreme extremely elevated abnormal abnormally anomaly anomalous unusual unusually unexpected
    critical critically crit warning warn severe major minor info urgent emergency danger fatal sev
    bad poor normal ok use usage util utilization utilisation utilize utilise consumption consume
    percent percentage pct ratio rate level number num count total avg average mean current size
    amount value limit threshold exceed breach reach approach close saturation saturate pressure
    exhaust exhaustion overload overuse spike surge peak burst grow growth rise increase leak
    sustained constant prolonged long short shortage lack insufficient enough free available avail
    availability left remain run running predict prediction forecast trend rapid rapidly fast
    quickly slow slowly busy stress contention starvation degrade problem issue trouble error err
    fail failure detect detection alert alarm check monitor monitoring rule trigger notification
    status state health event firing test copy new default generic overall global time second sec
    minute hour hr day week bytes byte kb mb gb tb kib mib gib tib capacity resource metric
"""
_PLACES = """
    host node server srv machine box instance vm vps ec ec2 linux os system sys kernel local
    process proc group container docker cgroup systemd unit service daemon app application web api
    backend frontend prod production staging stage dev infra ops exporter netdata telegraf collectd
    localhost
"""
_COMPUTE = """
    cpu vcpu processor core load loadavg steal stolen noisy neighbor neighbour context switch
    throttle throttling throttled idle user nice irq softirq interrupt wait iowait io queue runqueue
    runnable blocked task hog bound quota length stall psi
"""
_MEMORY = """
    mem memory ram swap swapping rss resident physical page paging fault working set space oom
    kill killer invoke occurred hog psi stall activity load
"""
_STORAGE = """
    disk hdd ssd nvme file filesystem fs volume partition storage drive mount mountpoint point
    device dev root rootfs boot home var tmp tmpfs log space inode quota enospc
"""
_OF_KIND: dict[str, str] = {
    "cpu": _COMPUTE,
    "load": _COMPUTE,
    "memory": _MEMORY,
    "oom": _MEMORY,
    "disk_space": _STORAGE,
    "inodes": _STORAGE,
    "disk_io": f"""
        {_STORAGE} cpu io iops iowait wait await latency read write writing throughput queue depth
        length backlog block request response operation activity psi stall
    """,
    "network": """
        network networking net tcp udp ip icmp ping conntrack nf entry entries table retransmit
        retransmission retrans packet loss lost drop dropped dropping discard bond bonding socket
        nic interface link ethernet bandwidth throughput traffic receive transmit send sent rx tx
        inbound outbound incoming outgoing ingress egress connection conn connect established open
        wait listen overflow queue backlog accept refuse reset timeout syn buffer port ephemeral
        latency flap flapping down segment
    """,
    "fd": "file descriptor handle fd filefd open nofile nr ulimit allocate",
    "service_down": """
        down dead died crash loop ready respond response active inactive unreachable unavailable
        unhealthy restart stop stopped missing absent offline probe blackbox target endpoint port
        http https tcp listen enter exit
    """,
}
# Chinese has no spaces, so its words are taken out wherever they stand.
_CHINESE_WORDS = """
    服务器 主机 节点 机器 实例 系统 容器 进程 服务 端口 应用 虚拟机 宿主机 物理 内核 操作 本地 生产
    环境 处理器 中央 核心 上下文 切换 负载 负荷 平均 运行 队列 等待 空闲 内存 溢出 交换区 交换 泄漏
    泄露 磁盘 硬盘 系统盘 数据盘 数据分区 分区 存储 挂载点 目录 日志 空间 容量 索引节点 读写 读取
    写入 繁忙 吞吐 延迟 延时 速率 速度 文件 句柄 描述符 打开 网络 网卡 网口 流量 带宽 丢包 数据包
    错误 连接 链接 跟踪 重传 套接字 接收 发送 入站 出站 流入 流出 溢满 宕机 停止 终止 中断 退出 失败
    存在 关闭 崩溃 挂了 挂掉 重启 离线 掉线 失联 响应 启动 不可达 不通 探测 探活 频繁 意外 可用 使用
    利用 占用 剩余 用量 百分比 比例 次数 超过 超出 超限 达到 接近 大于 小于 低于 高于 少于 不足 即将
    将要 预计 耗尽 用尽 用完 告急 紧张 压力 饱和 飙升 突增 激增 增长 升高 上限 限制 告警 报警 预警
    警告 警报 严重 紧急 异常 故障 阈值 持续 连续 分钟 小时 时间 当前 最近 状态 检测 监控 发现 发生
    出现 触发 通知 伺服器 主機 節點 系統 服務 進程 處理器 負載 負荷 記憶體 內存 磁碟 磁盤 硬碟 硬盤
    分區 空間 讀寫 網路 網絡 網卡 丟包 連線 連接 超過 剩餘 即將 異常
"""
_CHINESE = re.compile(
    "|".join(sorted(_CHINESE_WORDS.split(), key=len, reverse=True))
    + "|[率量数數过過太偏较很高低大多少满滿已不未无被的了在内于将快根读写表秒天]"
)
_PATH = re.compile(r"(?<![^\s\[(:=\"'])/[\w./-]*")
_DEVICE = re.compile(r"\b(?:(?:[shv]|xv)d[a-z]\d*|nvme\d\w*|dm-\d+|(?:eth|en[opsx]|md)\d\w*)\b")


# "data" alone is in too many other systems' names.
_DATA_DISK = re.compile(r"\bdata (?=disk|partition|mount|drive|fs|file ?system)")
_RUN_TOGETHER = re.compile("cpu|mem|disk|load|swap|inode|oom|file|down|loop")


def stray_words(text: str, kind: str) -> list[str]:
    """Those that an alert about a host's `kind` has no use for."""
    for pattern in (_PATH, _DEVICE, _CHINESE):
        text = pattern.sub(" ", text)
    one, several = _vocabulary(kind)
    return [
        word
        for word in _DATA_DISK.sub("", words_of(text)).split()
        if not (several if _RUN_TOGETHER.search(word) else one).fullmatch(word)
    ]


@cache
def _vocabulary(kind: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Patterns for a word with any ending, and for several written as one, as in "highcpuload"."""
    words = f"{_GRAMMAR} {_LEVELS} {_PLACES} {_OF_KIND.get(kind, '')}".split()
    stems = [f"{w[:-1]}(?:e|ing)" if w.endswith("e") else w for w in words if len(w) > 2]
    word = rf"(?:{'|'.join(stems)}|io|fs|fd|vm)(?:e?s|e?d|ing)?"
    short = "|".join(w for w in words if len(w) <= 2)
    return re.compile(rf"{word}|{short}|\d+"), re.compile(f"(?:{word}){{1,3}}")
