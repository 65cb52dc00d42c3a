"""Volumes, claims and storage classes."""

import re

from outside.cloudops.describe.metadata import metadata
from outside.cloudops.describe.text import Field, Json, comma_list, pairs, present

_ACCESS_MODES = {
    "RWO": "ReadWriteOnce",
    "ROX": "ReadOnlyMany",
    "RWX": "ReadWriteMany",
    "RWOP": "ReadWriteOncePod",
}


def volume_source(field: Field) -> Json:
    said = field.mapping()
    optional = said.get("Optional") == "true" or None
    match field["Type"].value.partition(" ")[0]:
        case "PersistentVolumeClaim":
            read_only = said["ReadOnly"] == "true" or None
            claim = present(claimName=said["ClaimName"], readOnly=read_only)
            return {"persistentVolumeClaim": claim}
        case "ConfigMap":
            return {"configMap": present(name=said["Name"], optional=optional)}
        case "Secret":
            return {"secret": present(secretName=said["SecretName"], optional=optional)}
        case "EmptyDir":
            return {"emptyDir": present(medium=said["Medium"], sizeLimit=said["SizeLimit"])}
        case "HostPath":
            return {"hostPath": {"path": said["Path"], "type": said["HostPathType"]}}
        case "LocalVolume":
            return {"local": {"path": said["Path"]}}
        case "NFS":
            return {"nfs": {"server": said["Server"], "path": said["Path"]}}
        case "CSI":
            return {"csi": present(driver=said["Driver"], volumeHandle=said.get("VolumeHandle"))}
        case "DownwardAPI":
            items = (line.split(" -> ") for line in field["Items"].lines())
            files = [{"path": path, "fieldRef": {"fieldPath": source}} for source, path in items]
            return {"downwardAPI": {"items": files}}
        case "Projected":
            return {"projected": {"sources": list(filter(None, map(_projected_source, field)))}}
    return {}


def _projected_source(field: Field) -> Json | None:
    match field.name:
        case "TokenExpirationSeconds":
            return {"serviceAccountToken": {"expirationSeconds": int(field.value)}}
        case "ConfigMapName":
            return {"configMap": {"name": field.value}}
        case "SecretName":
            return {"secret": {"name": field.value}}
        case "DownwardAPI":
            return {"downwardAPI": {}}
    return None


def claim(described: Field) -> Json:
    """What it asks for isn't printed, only what it was given."""
    capacity = present(storage=described["Capacity"].value)
    modes = _access_modes(described)
    return {
        "metadata": metadata(described),
        "spec": present(
            storageClassName=described["StorageClass"].value,
            volumeName=described["Volume"].value,
            volumeMode=described["VolumeMode"].value,
        ),
        "status": present(phase=described["Status"].value, capacity=capacity, accessModes=modes),
    }


def volume(described: Field) -> Json:
    namespace, _, name = described["Claim"].value.partition("/")
    bound_to = {"kind": "PersistentVolumeClaim", "namespace": namespace, "name": name}
    terms = [_node_term(term) for term in described["Node Affinity"]["Required Terms"]]
    spec = present(
        capacity={"storage": described["Capacity"].value},
        accessModes=_access_modes(described),
        storageClassName=described["StorageClass"].value,
        persistentVolumeReclaimPolicy=described["Reclaim Policy"].value,
        volumeMode=described["VolumeMode"].value,
        claimRef=bound_to if name else None,
        nodeAffinity={"required": {"nodeSelectorTerms": terms}} if terms else None,
    )
    return {
        "metadata": metadata(described),
        "spec": spec | volume_source(described["Source"]),
        "status": present(phase=described["Status"].value, message=described["Message"].value),
    }


def storage_class(described: Field) -> Json:
    meta: Json = {"name": described["Name"].value}
    if described["IsDefaultClass"].value == "Yes":
        meta["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    return present(
        metadata=meta,
        provisioner=described["Provisioner"].value,
        parameters=pairs(comma_list(described["Parameters"].value)),
        reclaimPolicy=described["ReclaimPolicy"].value,
        volumeBindingMode=described["VolumeBindingMode"].value,
    )


def _access_modes(described: Field) -> list[str]:
    return [_ACCESS_MODES[mode] for mode in comma_list(described["Access Modes"].value)]


def _node_term(term: Field) -> Json:
    found = re.findall(r"(\S+) (in|notin) \[(.*)\]", "\n".join(term.lines()))
    return {
        "matchExpressions": [
            {
                "key": key,
                "operator": "In" if word == "in" else "NotIn",
                "values": comma_list(values),
            }
            for key, word, values in found
        ]
    }
